package sweeps

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

// upload says that a back end holds a bundle's zip for the user.
type upload struct {
	FileID string `json:"file_id"`
}

func uploadKey(s *session, bu bundle.Bundle) string { return s.scope + "/" + bu.Digest }

func (b *Bundles) uploaded(s *session, bu bundle.Bundle) (upload, bool) {
	return b.uploads.Get(uploadKey(s, bu))
}

func (b *Bundles) forgetUpload(s *session, bu bundle.Bundle) error {
	return b.host.DB.Commit(b.uploads.Delete(uploadKey(s, bu)))
}

func revisionOf(bu bundle.Bundle) string { return strconv.Itoa(bu.Revision) + "/" + bu.Digest }

// bundleTerms are those of a call that runs this revision of the bundle, and needs more too.
func bundleTerms(s *session, bu bundle.Bundle, summary string, more ...policy.Capability) facade.Terms {
	return facade.Terms{
		Needs: append([]policy.Capability{policy.Run}, more...), Scope: s.scope, Subject: bu.ID, Version: revisionOf(bu),
		Summary: summary, Facts: []facade.Fact{{Label: "Bundle", Value: fmt.Sprintf("%s, revision %d", bu.Name, bu.Revision)}},
	}
}

// lockForCall takes a lock for the rest of the call, unless that takes half of the call's time.
func lockForCall(ctx context.Context, c *facade.Call, locks *work.KeyedMutex, key string) error {
	ctx, cancel := context.WithTimeout(ctx, facade.CallLimit/2)
	defer cancel()
	unlock, err := locks.Lock(ctx, key)
	if err != nil {
		return errBusy
	}
	c.Defer(unlock)
	return nil
}

var errNameTaken = tools.Fail(tools.NotAvailable,
	"the server holds these bytes under another file name, and could run someone else's program for them; ask the operator to change any file and stage it again")

// checkKind refuses a bundle that the back end cannot run at all.
func checkKind(s *session, bu bundle.Bundle) error {
	if bu.Kind == experiment.SweepFile && s.Traits().Remote {
		return tools.Fail(tools.Unsupported, "a GLADOS server cannot run a sweep.yaml bundle; ask the operator to use the embedded engine")
	}
	return nil
}

// upload serves upload_bundle.
func (b *Bundles) upload(ctx context.Context, c *facade.Call, args *bundleArgs) (p facade.Plan[BundleRef], err error) {
	s := b.logins.session()
	bu, ok := b.store.Get(args.BundleID)
	if !ok {
		return p, errNoBundle
	}
	c.IDs.Bundle = bu.ID
	if err := checkKind(s, bu); err != nil {
		return p, err
	}
	// A repeat waits here for a transfer that outlived its call.
	if err := lockForCall(ctx, c, &b.uploading, uploadKey(s, bu)); err != nil {
		return p, err
	}
	if _, done := b.uploaded(s, bu); done {
		return facade.Replay(BundleRef{bu.ID}), nil
	}
	p.Terms = bundleTerms(s, bu, UploadBundle+" "+bu.Name)
	p.Check = func() error {
		if !s.Traits().Strict { // with a bad token it would store the upload ownerless
			if _, err := s.user(ctx, c.Agent); err != nil {
				return err
			}
		}
		return s.charge(c.Agent)
	}
	p.Begin = func() ([]state.Change, error) {
		return nil, errors.Join(b.logins.checkCurrent(s), b.checkStaged(bu.ID, bu.Revision))
	}
	p.Act = func() (BundleRef, error) { return BundleRef{bu.ID}, b.send(glados.WithAgent(ctx, c.Agent), s, bu) }
	return p, nil
}

func (b *Bundles) send(ctx context.Context, s *session, bu bundle.Bundle) error {
	zip, err := b.store.Zip(bu)
	if err != nil {
		return err
	}
	defer zip.Close()
	meter := b.host.Track(bu.ID, "uploading "+bu.Name, bu.Size)
	defer meter.End()
	file, err := s.Upload(ctx, bu.FileName(), meter.Section(zip.SectionReader))
	switch err = s.observe(err); {
	case errors.Is(err, glados.ErrConflict):
		return errNameTaken
	case err != nil:
		return err
	}
	return b.host.DB.Commit(b.uploads.Put(uploadKey(s, bu), upload{file.ID}))
}
