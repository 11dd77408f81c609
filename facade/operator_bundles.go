package facade

import (
	"errors"
	"fmt"
	"io"

	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/home"
	"glados-agent/internal/manifest"
	"glados-agent/internal/state"
	"glados-agent/internal/tree"
)

// StagedBundle is a bundle as the console lists it.
type StagedBundle struct {
	bundle.Bundle
	Uploaded, SourceChanged bool
}

// Bundles lists what is staged.
func (o Operator) Bundles() (all []StagedBundle) {
	for _, bu := range o.b.bundles.List() {
		_, uploaded := o.b.uploaded(o.b.backend.Load(), bu)
		all = append(all, StagedBundle{bu, uploaded, o.b.bundles.SourceChanged(bu.ID)})
	}
	return all
}

// Staging is a frozen source that is not staged yet.
type Staging struct {
	*bundle.Draft
	// Before and After are the zips of Draft.Previous (nil if there is none) and of the draft, for view.SourceDiff.
	Before, After *io.SectionReader
}

// Stage stages a source at once, for the operator's own command line.
func (o Operator) Stage(path string, access bundle.Access) (bundle.Bundle, []view.Warning, error) {
	draft, warnings, err := o.prepare(path, access)
	if err != nil {
		return bundle.Bundle{}, nil, err
	}
	defer o.b.bundles.Discard(draft)
	if draft.Unchanged {
		return draft.Bundle, warnings, nil
	}
	return draft.Bundle, warnings, o.act(stageDeed(draft), func() error { return o.b.commitBundle(draft) })
}

// Restage freezes a bundle's source as it is now, and prepares the confirmation that would stage it.
func (o Operator) Restage(id string) (*Confirmation, error) {
	bu, ok := o.b.bundles.Get(id)
	if !ok {
		return nil, ErrGone
	}
	return o.confirmStaging(bu.Source, bu.Access)
}

// OpenSource is Restage for a source that the operator names in the console.
func (o Operator) OpenSource(path string) (*Confirmation, error) {
	return o.confirmStaging(path, bundle.Access{})
}

// Unstage withdraws a bundle from the agents. Its experiments and artifacts stay.
func (o Operator) Unstage(id string) error {
	return o.act(deed{action: "unstage", bundleID: id, restricts: true}, func() error {
		return errors.Join(o.b.bundles.Remove(id), o.b.publishSources())
	})
}

func stageDeed(d *bundle.Draft) deed {
	return deed{action: "stage", bundleID: d.ID, detail: fmt.Sprintf("revision %d", d.Revision)}
}

func (b *Broker) commitBundle(d *bundle.Draft) error {
	if err := b.bundles.Commit(d); err != nil {
		return err
	}
	return b.publishSources()
}

// publishSources tells confine, which has no passphrase, which folders to keep agents out of.
func (b *Broker) publishSources() error {
	var sources, data []string
	for _, bu := range b.bundles.List() {
		sources, data = append(sources, bu.Source), append(data, bu.Access.Data...)
	}
	return b.opts.Home.WriteStaged(sources, data...)
}

// prepare freezes a source, and checks it against the back end in use.
func (o Operator) prepare(path string, access bundle.Access) (*bundle.Draft, []view.Warning, error) {
	draft, err := o.b.bundles.Prepare(path, access)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := o.b.checkBundle(draft.Bundle)
	if err != nil {
		o.b.bundles.Discard(draft)
		return nil, nil, err
	}
	return draft, warnings, nil
}

func (b *Broker) checkBundle(bu bundle.Bundle) (warnings []view.Warning, err error) {
	warn := func(short, long string) { warnings = append(warnings, view.Warning{Short: short, Long: long}) }
	m, err := manifest.Parse(bu.Manifest)
	if err != nil {
		return nil, err
	}
	for _, text := range bu.Warnings {
		warn("manifest", text)
	}
	if err := b.opts.Home.CheckSandboxes(home.Protected{Data: bu.Access.Data}); err != nil {
		return nil, err
	}
	for _, folder := range b.opts.Home.ConfinedFolders() {
		if tree.Within(folder, bu.Source) || tree.Within(bu.Source, folder) {
			warn("open to an agent", "A confined agent can read and write "+folder+", which overlaps this source.")
		}
	}
	if b.backend.Load().local() {
		return warnings, engine.CheckRuntime(m.Executable)
	}
	for _, note := range bu.Notes {
		warn("GLADOS", note)
	}
	if err := m.CheckGLADOS(); err != nil {
		warn("GLADOS", "The server will not be sent this sweep as declared: "+err.Error())
	}
	return warnings, nil
}

func (o Operator) confirmStaging(path string, access bundle.Access) (*Confirmation, error) {
	b := o.b
	draft, warnings, err := o.prepare(path, access)
	if err != nil {
		return nil, err
	}
	staging := &Staging{Draft: draft}
	var zips []*state.Blob
	open := func(bu bundle.Bundle) (*io.SectionReader, error) {
		zip, err := b.bundles.Zip(bu)
		if err != nil {
			return nil, err
		}
		zips = append(zips, zip)
		return zip.SectionReader, nil
	}
	c := o.confirmation(&Confirmation{
		Verb: "stage", Done: "staged " + draft.Name, Title: fmt.Sprintf("Stage %s, revision %d", draft.Name, draft.Revision), Warnings: warnings, Bundle: staging,
		Facts:  []Fact{{"Source", draft.Source}, {"Trials may use", DescribeAccess(draft.Access)}},
		deed:   stageDeed(draft),
		commit: func() error { return b.commitBundle(draft) },
		release: func() {
			for _, zip := range zips {
				_ = zip.Close()
			}
			b.bundles.Discard(draft)
		},
	}, "")
	if staging.After, err = open(draft.Bundle); err != nil {
		c.Close()
		return nil, err
	}
	if draft.Previous != nil {
		// Staging again is the remedy for a damaged zip, so that must not prevent it.
		if staging.Before, err = open(*draft.Previous); err != nil {
			c.Warnings = append(c.Warnings, view.Warning{Short: "no diff", Long: "The staged revision cannot be compared: " + err.Error()})
		}
	}
	return c, nil
}
