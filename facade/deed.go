package facade

import (
	"cmp"
	"errors"
	"syscall"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/panics"
	"glados-agent/keys"
)

// deed is an act of the operator, or of the broker on its own, as the audit log names it.
type deed struct {
	action, detail string
	// agent is the one concerned, if any.
	agent                                          string
	bundleID, experimentID, artifactID, approvalID string
	// restricts marks an act that only takes something away. It goes ahead even
	// while the log is down, or else breaking the log would prevent a revocation.
	restricts bool
}

func (d deed) record(r audit.Record) audit.Record {
	r.Action, r.Detail = d.action, d.detail
	r.BundleID, r.ExperimentID, r.ArtifactID, r.ApprovalID = d.bundleID, d.experimentID, d.artifactID, d.approvalID
	if d.agent != "" {
		r.Agent = d.agent
	}
	return r
}

func (o Operator) act(d deed, do func() error) error {
	return o.b.act(audit.Record{Agent: operatorName, Approved: !d.restricts}, d, do)
}

// act records the intent, does the deed, and records the outcome.
func (b *Broker) act(r audit.Record, d deed, do func() error) error {
	if !b.enter() {
		return errors.New("glados-agent is closing")
	}
	defer b.work.Done()
	defer b.changed()
	r = d.record(r)
	if err := b.recordIntent(&r); err != nil && !d.restricts {
		return errors.Join(errors.New("degraded_mode: nothing was changed"), err)
	}
	err := panics.Catch(do)
	r.Result = audit.Success
	if err != nil {
		r.Result, r.Error, r.Detail = audit.Failure, string(b.codeOf(err)), cmp.Or(cause(err), r.Detail)
	}
	b.recordOutcome(r)
	return err
}

// codeOf names a deed's failure in the audit log.
func (b *Broker) codeOf(err error) tools.Code {
	switch {
	case errors.Is(err, ErrGone), errors.Is(err, handoff.ErrGone):
		return tools.NotFound
	case errors.Is(err, keys.ErrPassphrase), errors.Is(err, errChanged):
		return tools.Denied
	case errors.As(err, new(syscall.Errno)):
		return tools.Unavailable
	}
	return b.backend.Load().explain(err).Code
}
