// Package resources is the module that lets agents look at, run and change what the operator names:
// folders, commands, systemd units and Compose projects.
//
// No reply depends on a resource itself. A call is answered from the policy, the agent's own calls and
// what was released to it; the folder, the program or the daemon is met only afterwards, in the background.
package resources

import (
	"context"
	"errors"
	"io"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/state"
)

// Bundles is what this module needs of the one that stages experiments.
type Bundles interface {
	Staged() []bundle.Bundle
	// Restage prepares the staging of a bundle's source as it will be once the edit is written.
	Restage(bundle.Bundle, bundle.Edit) (*facade.Request, error)
}

// Module is the resources module. Pass it to facade.Open, which fills in the operator's handles.
type Module struct {
	// Bundles must be open before this module is.
	Bundles Bundles

	Catalog *Catalog
	Jobs    *Jobs
	Changes *Changes

	files     *files
	inspector *inspector
	proposer  *proposer
	starter   *starter
}

var _ interface {
	facade.Module
	facade.Producer
	facade.FailureReporter
	facade.Queuer
	facade.Reporter
	facade.Resumer
} = (*Module)(nil)

// keptFor is how long a job's request_id is remembered, and a change can be undone.
const keptFor = 30 * 24 * time.Hour

// Name implements facade.Module.
func (*Module) Name() string { return "resources" }

// Open implements facade.Module.
func (m *Module) Open(host *facade.Host) (err error) {
	m.Catalog = &Catalog{host: host, bundles: m.Bundles}
	files := &files{host: host}
	m.files = files
	if err := files.names.Open(host.DB, "resource_files"); err != nil {
		return err
	}
	if m.Jobs, err = openJobs(host, m.Catalog, files); err != nil {
		return err
	}
	if m.Changes, err = openChanges(host, m.Catalog, files); err != nil {
		return err
	}
	m.inspector = &inspector{host, m.Catalog, files}
	m.proposer = &proposer{host: host, catalog: m.Catalog, changes: m.Changes}
	m.starter = &starter{host: host, catalog: m.Catalog, jobs: m.Jobs}
	return nil
}

// Resume implements facade.Resumer.
func (m *Module) Resume() error {
	m.files.prepare(m.Catalog.Named())
	return errors.Join(m.Catalog.Protect(), m.Jobs.resume(), m.Changes.resume())
}

// ApplyPolicy implements facade.Resumer. What was allowed for a resource does not pass to another of the same name.
func (m *Module) ApplyPolicy(policy.Policy) {
	_ = m.Catalog.Protect() // whoever loads a policy calls it again, for its error
	m.Catalog.endOutdatedGrants()
	m.Jobs.stopOutdated()
	m.files.prepare(m.Catalog.Named())
}

// Revoke implements facade.Module. The changes that were written stay, so that they can be undone.
func (m *Module) Revoke(match func(agent string) bool) []state.Change {
	return append(m.Jobs.revoke(match), m.Changes.revoke(match)...)
}

// Close implements facade.Module.
func (m *Module) Close() error {
	m.Jobs.runner.programs.Close()
	m.files.close()
	return nil
}

// Wait implements facade.Producer.
func (m *Module) Wait(ctx context.Context, o handoff.Origin) { m.Jobs.awaitEnd(ctx, o.ID) }

// Download implements facade.Producer.
func (m *Module) Download(ctx context.Context, a handoff.Artifact) (io.ReadCloser, int64, error) {
	if a.Kind == view.Output {
		body, err := m.Jobs.output(ctx, a.Origin.ID)
		return body, -1, err
	}
	body, err := m.inspector.read(ctx, a.Origin)
	return io.NopCloser(body), -1, err
}

// Identify implements facade.Producer.
func (m *Module) Identify(o handoff.Origin) (string, facade.IDs) {
	s := parseSeries(o.Series)
	ids := facade.IDs{Resource: s.resource}
	if o.Kind == view.Output {
		ids.Job = o.ID
	}
	if job, ok := m.Jobs.get(o.ID); ok {
		if job.End.Failed {
			return job.Title() + " (failed)", ids
		}
		return job.Title(), ids
	}
	return m.files.title(m.Catalog.title(s.resource), s.fileID), ids
}

// Failure implements facade.FailureReporter.
func (m *Module) Failure(o handoff.Origin) string {
	if job, _ := m.Jobs.get(o.ID); job.End.Failed {
		return job.End.Words
	}
	return ""
}

// Describe implements facade.Producer.
func (m *Module) Describe(a handoff.Artifact) (d facade.Description) {
	if job, ok := m.Jobs.get(a.Origin.ID); ok {
		d.Facts = append(d.Facts, facade.Fact{Label: "Outcome", Value: job.End.Words})
	}
	if r, ok := m.Catalog.find(parseSeries(a.Series).resource); ok {
		d.Facts = append(d.Facts, r.Facts()[0])
	}
	return d
}

// Queue implements facade.Queuer.
func (m *Module) Queue() []facade.Entry { return m.Changes.entries() }

// Propose takes nothing from the inbox.
func (*Module) Propose(inbox.Proposal) (facade.Entry, bool) { return facade.Entry{}, false }

// Scope is empty: resources belong to no server.
func (*Module) Scope() string { return "" }

// ReportAccess adds nothing.
func (*Module) ReportAccess(context.Context, *facade.Call, *tools.Access) {}

// ReportActivity implements facade.Reporter.
func (m *Module) ReportActivity(c *facade.Call, pager *tools.Pager, reply *tools.Activity) {
	m.Changes.report(c.Agent, pager, reply)
}
