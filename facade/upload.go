package facade

import (
	"context"
	"errors"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/glados"
)

// upload says that a server holds a bundle's zip for the user.
type upload struct {
	FileID string `json:"file_id"`
}

func uploadKey(be *backend, bu bundle.Bundle) string { return be.scope + "/" + bu.Digest }

func (b *Broker) uploaded(be *backend, bu bundle.Bundle) (upload, bool) {
	return b.uploads.Get(uploadKey(be, bu))
}

var errNameTaken = tools.Fail(tools.NotAvailable,
	"the server holds these bytes under another file name, and could run someone else's program for them; ask the operator to change any file and stage it again")

func (b *Broker) planUpload(ctx context.Context, c *call, p *plan) error {
	bu, ok := b.bundles.Get(c.args.BundleID)
	if !ok {
		return errNoBundle
	}
	c.record.BundleID = bu.ID
	reply := tools.Encode(tools.BundleRef{ID: bu.ID})
	// A repeat waits here for a transfer that outlived its call.
	if _, err := p.hold(ctx, c.backend.uploadTurn); err != nil {
		return err
	}
	if _, done := b.uploaded(c.backend, bu); done {
		p.replay = reply
		return nil
	}
	p.needs, p.revision = []policy.Capability{policy.Run}, revisionOf(bu)
	if c.backend.stock() { // with a bad token it would store the upload ownerless
		p.check = func() error {
			_, err := b.askUser(ctx, c)
			return err
		}
	}
	p.send = func() ([]byte, error) {
		zip, err := b.bundles.Zip(bu)
		if err != nil {
			return nil, err
		}
		defer zip.Close()
		t := b.beginTransfer(bu.ID, "uploading "+bu.Name, bu.Size)
		defer t.end()
		file, err := c.backend.client.Upload(ctx, bu.FileName(), t.watchAt(zip.SectionReader))
		if errors.Is(c.backend.heard(err), glados.ErrConflict) {
			return nil, errNameTaken
		}
		if err != nil {
			return nil, err
		}
		return reply, b.db.Commit(b.uploads.Put(uploadKey(c.backend, bu), upload{file.ID}))
	}
	return nil
}

// askUser asks the server who the operator is, at the caller's expense.
func (b *Broker) askUser(ctx context.Context, c *call) (glados.User, error) {
	if err := b.spendServerCall(c.backend, c.agent.Name); err != nil {
		return glados.User{}, err
	}
	user, err := c.backend.client.User(ctx)
	return user, c.backend.heard(err)
}
