package facade

import (
	"cmp"
	"errors"
	"sync"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/internal/panics"
	"glados-agent/internal/state"
)

// core is what all parts of the gate share.
type core struct {
	Options
	modules   []Module
	db        *state.DB
	integrity *integrity
	log       *recorder
	stored    *Secrets
	work      *work.Group
	transfers work.Transfers
	changes   work.Signal

	// authority is held while a permission is changed, and from a call's last
	// check to its commit. It is never held across a request. Take it before a module's lock.
	authority sync.Mutex
}

// onlyRow is the id in a table that has at most one row.
const onlyRow = "current"

// Names in the audit log that are not an agent's. No agent's name can hold a parenthesis.
const (
	OperatorName = "(operator)"
	BrokerName   = "(broker)"
	unknownName  = "(unknown)"
)

// ErrGone means that what the operator chose has since been decided, withdrawn or removed.
var ErrGone = errors.New("that no longer waits for you")

// IDs names what a call or an action is about, for the audit log.
type IDs struct {
	Bundle, Experiment, Artifact, Approval string
	Resource, Job                          string `json:",omitzero"`
}

func (ids IDs) into(r audit.Record) audit.Record {
	r.BundleID, r.ExperimentID, r.ArtifactID, r.ApprovalID = ids.Bundle, ids.Experiment, ids.Artifact, ids.Approval
	r.ResourceID, r.JobID = ids.Resource, ids.Job
	return r
}

// Action describes for the audit log something that the operator does, or the broker on its own.
type Action struct {
	Name, Detail string
	// Agent is the agent concerned, or BrokerName. If it is empty, the log names the operator.
	Agent string
	IDs   IDs
	// Restricts marks an action that only takes something away. It goes ahead even
	// while the log is down, or else breaking the log would prevent a revocation.
	Restricts bool
}

func (a Action) record() audit.Record {
	return a.IDs.into(audit.Record{Agent: cmp.Or(a.Agent, OperatorName), Action: a.Name, Detail: a.Detail, Approved: !a.Restricts && a.Agent != BrokerName})
}

// audited records the intent, calls do, and records the outcome.
func (c *core) audited(a Action, do func() error) error {
	return c.auditedAs(a.record(), a.Restricts, do)
}

func (c *core) auditedAs(r audit.Record, restricts bool, do func() error) error {
	if !c.work.TryAdd() {
		return errors.New("glados-agent is closing")
	}
	defer c.work.Done()
	defer c.changes.Send()
	if err := c.log.intent(&r, ""); err != nil && !restricts {
		return errors.Join(errors.New("degraded_mode: nothing was changed"), err)
	}
	err := panics.Catch(do)
	r.Result = audit.Success
	if err != nil {
		r.Result, r.Error, r.Detail = audit.Failure, string(actionCode(err)), cmp.Or(Cause(err), r.Detail)
	}
	c.log.outcome(r)
	return err
}

// change is audited for an action that changes what agents may do.
func (c *core) change(a Action, do func() error) error {
	return c.audited(a, func() error { return c.exclusively(do) })
}

func (c *core) exclusively(do func() error) error {
	c.authority.Lock()
	defer c.authority.Unlock()
	return do()
}

// background runs work that outlives its caller, and reports whether it began.
func (c *core) background(do func()) bool {
	if !c.work.TryAdd() {
		return false
	}
	go func() {
		defer c.work.Done()
		c.notePanic(panics.Catch(func() error { do(); return nil }))
	}()
	return true
}

func (c *core) notePanic(err error) {
	if p, ok := errors.AsType[panics.Error](err); ok {
		c.log.Note(audit.Record{Agent: BrokerName, Action: "background_work", Result: audit.Failure, Error: string(tools.Internal), Detail: p.Error()})
	}
}

// secrets lists what must be masked in anything that an agent is given (S-3).
func (c *core) secrets() []string {
	all := c.stored.toMask()
	for m := range implementing[SecretKeeper](c.modules) {
		all = append(all, m.Secrets()...)
	}
	return all
}

// module returns the module of that name, or nil.
func (c *core) module(name string) Module {
	for _, m := range c.modules {
		if m.Name() == name {
			return m
		}
	}
	return nil
}
