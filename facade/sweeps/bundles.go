package sweeps

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/state"
	"glados-agent/internal/tree"
)

// Bundles keeps the programs that the operator has staged. Its exported methods are the operator's.
type Bundles struct {
	Grants *Grants

	host      *facade.Host
	logins    *Logins
	store     *bundle.Store
	uploads   state.Table[upload]
	uploading work.KeyedMutex          // by uploadKey
	environ   atomic.Pointer[[]string] // see UseEnvironment
}

func openBundles(host *facade.Host) (*Bundles, error) {
	b := &Bundles{host: host, Grants: &Grants{host: host}}
	b.UseEnvironment(nil)
	blobs, err := state.OpenBlobs(host.Home.Sealed(), "bundles", host.Vault)
	if err = errors.Join(err, b.uploads.Open(host.DB, "uploads"), b.Grants.table.Open(host.DB, "source_grants")); err != nil {
		return nil, err
	}
	b.store, err = bundle.Open(host.DB, blobs, host.Changed)
	return b, err
}

// UseEnvironment gives the operator's environment to the stagings that bring none, such as a console's.
func (b *Bundles) UseEnvironment(environ []string) { b.environ.Store(&environ) }

// StagedBundle is a bundle as the console lists it.
type StagedBundle struct {
	bundle.Bundle
	Uploaded, SourceChanged bool
}

// List returns what is staged.
func (b *Bundles) List() (all []StagedBundle) {
	s := b.logins.session()
	for _, bu := range b.store.List() {
		_, uploaded := b.uploaded(s, bu)
		all = append(all, StagedBundle{bu, uploaded, b.store.SourceChanged(bu.ID)})
	}
	return all
}

var errWithdrawn = tools.Fail(tools.NotAvailable, "the operator has unstaged or restaged the bundle; see list_bundles, and submit anew")

// checkStaged returns nil if that revision is the one that agents may run.
func (b *Bundles) checkStaged(id string, revision int) error {
	if bu, staged := b.store.Get(id); !staged || bu.Revision != revision {
		return errWithdrawn
	}
	return nil
}

// Staging is a frozen source that is not staged yet. It is the Detail of its confirmation.
type Staging struct {
	*bundle.Draft
	// Before and After are the zips of Draft.Previous (nil if there is none) and of the draft, for view.SourceDiff.
	Before, After *io.SectionReader

	store *bundle.Store
	zips  []io.Closer
}

// Close deletes the draft, unless it was staged.
func (s *Staging) Close() (err error) {
	for _, zip := range s.zips {
		err = errors.Join(err, zip.Close())
	}
	s.store.Discard(s.Draft)
	return err
}

func (s *Staging) open(bu bundle.Bundle) (*io.SectionReader, error) {
	zip, err := s.store.Zip(bu)
	if err != nil {
		return nil, err
	}
	s.zips = append(s.zips, zip)
	return zip.SectionReader, nil
}

// Stage stages a source at once, for the operator's own command line.
// Its error is ErrUnconfirmed if the source needs a token: see Open and Grants.Ask.
func (b *Bundles) Stage(path string, access bundle.Access) (bundle.Bundle, []view.Warning, error) {
	draft, warnings, err := b.prepare(path, access, bundle.Edit{})
	if err != nil {
		return bundle.Bundle{}, nil, err
	}
	defer b.store.Discard(draft)
	if asked := b.Grants.unconfirmed(draft.Source, draft.Access); len(asked) > 0 {
		return draft.Bundle, nil, fmt.Errorf("%w: %s", ErrUnconfirmed, describeGrants(asked))
	}
	if draft.Unchanged {
		return draft.Bundle, warnings, nil
	}
	return draft.Bundle, warnings, b.host.Change(stageAction(draft), func() error { return b.commit(draft) })
}

// Open freezes a source as it is now, and prepares the confirmation that would stage it.
func (b *Bundles) Open(path string, access bundle.Access) (*facade.Confirmation, error) {
	r, err := b.request(path, access, bundle.Edit{})
	if err != nil {
		return nil, err
	}
	return b.host.Ask(r), nil
}

// Unstage withdraws a bundle from the agents. Its experiments and artifacts stay.
func (b *Bundles) Unstage(id string) error {
	return b.host.Change(facade.Action{Name: "unstage", IDs: facade.IDs{Bundle: id}, Restricts: true}, func() error {
		bu, _ := b.store.Get(id)
		return errors.Join(b.store.Remove(id), b.Grants.record(bu.Source, bundle.Access{}), b.host.DropApprovals(id), b.publish())
	})
}

func (b *Bundles) proposed(p inbox.Stage) facade.Entry {
	return facade.Entry{
		Item: facade.Item{Kind: BundleItem, Title: "stage " + p.Path},
		Prepare: func() (*facade.Request, error) {
			return b.request(p.Path, bundle.Access{Network: p.Network, Data: p.Data, Environ: b.environWith(p.Python)}, bundle.Edit{})
		},
	}
}

// environWith is the console's environment, with the python3 that a proposal names first on PATH.
// Anyone may write a proposal, so the confirmation shows the interpreter.
func (b *Bundles) environWith(python string) []string {
	environ := *b.environ.Load()
	if python == "" {
		return environ
	} else if environ == nil {
		environ = os.Environ()
	}
	environ = slices.Clone(environ)
	for i, variable := range environ {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			environ[i] = "PATH=" + filepath.Dir(python) + ":" + path
		}
	}
	return environ
}

func stageAction(d *bundle.Draft) facade.Action {
	detail := fmt.Sprintf("revision %d", d.Revision)
	if len(d.Access.Asked) > 0 {
		detail += ", with " + describeGrants(d.Access.Asked)
	}
	return facade.Action{Name: "stage", Detail: detail, IDs: facade.IDs{Bundle: d.ID}}
}

func (b *Bundles) commit(d *bundle.Draft) error {
	if err := b.Grants.record(d.Source, d.Access); err != nil {
		return err
	}
	if err := b.store.Commit(d); err != nil || d.Unchanged {
		return err
	}
	return errors.Join(b.host.DropApprovals(d.ID), b.publish())
}

// publish tells confine, which has no passphrase, which folders to keep agents out of.
func (b *Bundles) publish() error {
	var sources, data []string
	for _, bu := range b.store.List() {
		sources, data = append(sources, bundle.Root(bu.Source)), append(data, bu.Access.Folders()...)
	}
	return b.host.Home.WriteStaged(sources, data...)
}

// prepare freezes a source, and checks it against the back end in use.
func (b *Bundles) prepare(path string, access bundle.Access, edit bundle.Edit) (*bundle.Draft, []view.Warning, error) {
	if access.Environ == nil {
		access.Environ = *b.environ.Load()
	}
	draft, err := b.store.PrepareEdited(path, access, edit)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := b.check(draft.Bundle)
	if err != nil {
		b.store.Discard(draft)
		return nil, nil, err
	}
	return draft, warnings, nil
}

func (b *Bundles) check(bu bundle.Bundle) (warnings []view.Warning, err error) {
	warn := func(short, long string) { warnings = append(warnings, view.Warning{Short: short, Long: long}) }
	m, err := experiment.Parse(bu.Manifest)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(b.Grants.checkSecrets(bu.Access), b.host.Home.CheckSandboxes(home.Protected{Data: bu.Access.Folders()})); err != nil {
		return nil, err
	}
	for _, text := range bu.Warnings {
		warn(string(m.Kind), text)
	}
	for _, folder := range b.host.Home.ConfinedFolders() {
		if root := bundle.Root(bu.Source); tree.Within(folder, root) || tree.Within(root, folder) {
			warn("open to an agent", "A confined agent can read and write "+folder+", which overlaps this source.")
		}
	}
	if !b.logins.session().Traits().Remote {
		return warnings, CheckRuntime(m, bu.Access)
	}
	for _, note := range bu.Notes {
		warn("GLADOS", note)
	}
	if err := m.CheckGLADOS(); err != nil {
		warn("GLADOS", "The server will not be sent this sweep as declared: "+err.Error())
	}
	return warnings, nil
}

// CheckRuntime says what this machine lacks to run an experiment with that access.
func CheckRuntime(m *experiment.Experiment, a bundle.Access) error {
	if a.Python != "" && strings.EqualFold(filepath.Ext(m.Executable), ".py") {
		return nil
	}
	return engine.CheckRuntime(m.Executable)
}

func (b *Bundles) request(path string, access bundle.Access, edit bundle.Edit) (*facade.Request, error) {
	draft, warnings, err := b.prepare(path, access, edit)
	if err != nil {
		return nil, err
	}
	warnings = append(b.Grants.warnings(draft.Source, draft.Access), warnings...)
	staging := &Staging{Draft: draft, store: b.store}
	if staging.After, err = staging.open(draft.Bundle); err != nil {
		return nil, errors.Join(err, staging.Close())
	}
	if draft.Previous != nil {
		// Staging again is the remedy for a damaged zip, so that must not prevent it.
		if staging.Before, err = staging.open(*draft.Previous); err != nil {
			warnings = append(warnings, view.Warning{Short: "no diff", Long: "The staged revision cannot be compared: " + err.Error()})
		}
	}
	return &facade.Request{
		Prompt: facade.Prompt{
			Verb: "stage", Done: "staged " + draft.Name, Title: fmt.Sprintf("Stage %s, revision %d", draft.Name, draft.Revision), Warnings: warnings, Detail: staging,
			Facts: DescribeSource(draft.Bundle),
		},
		Action: stageAction(draft), Commit: func() error { return b.commit(draft) },
	}, nil
}
