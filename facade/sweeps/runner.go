package sweeps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"glados-agent/facade"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
)

// Runner runs the operator's own sweeps, always on the embedded engine. No agent
// is offered them or can find them, and none of the agents' limits applies to them.
type Runner struct {
	host   *facade.Host
	ledger *ledger
	engine *engine.Engine
	grants *Grants
}

// Run is a sweep for the Runner.
type Run struct {
	Name    string        // if empty, the bundle's
	Bundle  bundle.Bundle // from bundle.Freeze
	Zip     []byte
	Request experiment.Request
}

// ApplyRequest returns the experiment that the operator asks for.
func ApplyRequest(declared *experiment.Experiment, r experiment.Request) (*experiment.Experiment, error) {
	m, _, err := declared.With(r)
	if err != nil {
		return nil, errors.New(strings.TrimSuffix(err.Error(), "; see list_bundles"))
	}
	if m.Count() > experiment.MaxTrials {
		return nil, fmt.Errorf("it has more than %d trials; narrow it, or use the method random or bayes", experiment.MaxTrials)
	}
	return m, nil
}

// Start starts the run, and returns its experiment's id. What the source asks for must be confirmed: see Grants.Ask.
func (r *Runner) Start(ctx context.Context, run Run) (id string, err error) {
	bu := run.Bundle
	m, err := experiment.Parse(bu.Manifest)
	if err == nil {
		m, err = ApplyRequest(m, run.Request)
	}
	if err != nil {
		return "", err
	}
	if asked := r.grants.unconfirmed(bu.Source, bu.Access); len(asked) > 0 {
		return "", fmt.Errorf("%w: %s", ErrUnconfirmed, describeGrants(asked))
	}
	if err := errors.Join(r.host.Home.CheckSandboxes(home.Protected{Data: bu.Access.Folders()}), CheckRuntime(m, bu.Access)); err != nil {
		return "", err
	}
	for earlier := range r.ledger.own.All() {
		if earlier.Source == bu.Source {
			bu.ID = earlier.BundleID // so that the runs of one source can be compared
		}
	}
	m.Name = cmp.Or(run.Name, bu.Name)
	err = r.host.Do(facade.Action{Name: "submit", IDs: facade.IDs{Bundle: bu.ID}}, func() error {
		file, err := r.engine.Upload(ctx, bu.FileName(), io.NewSectionReader(bytes.NewReader(run.Zip), 0, int64(len(run.Zip))))
		if err == nil {
			id, err = r.engine.SubmitUnlisted(file.ID, m.Marshal(), m.Request)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	s := Submission{
		ID: id, Scope: localScope, BundleID: bu.ID, BundleName: bu.Name, Revision: bu.Revision, Access: bu.Access, Source: bu.Source,
		Name: m.Name, Tags: m.Tags, Search: searchOf(m), Columns: m.Columns(), Private: []string{}, Trials: m.Count(),
		Started: true, StartedAt: r.host.Now(),
	}
	err = r.host.Do(facade.Action{Name: "run", Detail: fmt.Sprintf("%d trials", s.Trials), IDs: facade.IDs{Bundle: bu.ID, Experiment: id}}, func() error {
		if err := r.host.DB.Commit(r.ledger.own.Put(id, s)); err != nil {
			return err
		}
		return r.engine.Start(ctx, id)
	})
	if err != nil {
		return "", errors.Join(err, r.engine.Delete(ctx, id), r.host.DB.Commit(r.ledger.own.Delete(id)))
	}
	return id, nil
}

// Wait returns once the run has ended, or with ctx.
func (r *Runner) Wait(ctx context.Context, id string) error { return r.engine.Wait(ctx, id) }
