package nodes

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"glados-agent/facade"
	"glados-agent/facade/gateway"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
)

var (
	errNoLink     = tools.Fail(tools.Unavailable, "the node cannot be reached now, and nothing was changed; try again in a minute, or tell the operator")
	errSignIn     = tools.Fail(tools.LoginRequired, "the link to the node needs a sign-in; ask the operator to open the node in the console's queue")
	errInstall    = tools.Fail(tools.Unavailable, "the node lacks this release of glados-agent; ask the operator to install it there")
	errNotRunning = tools.Fail(tools.ConsoleNotRunning, `glados-agent is not running on the node; ask the operator to start it there, then call again`)
	errLost       = tools.Fail(tools.OutcomeUnknown, "the call was sent to the node, but no sound answer came; repeat the same call in a minute, which is safe")
	errUnreadable = tools.Fail(tools.Unavailable, "the node's answer is not one that this tool can give; ask the operator to check that both machines run the same release")
)

// refusals are this machine's words for the codes that a node may give. Its own words are never read.
var refusals = map[tools.Code]string{
	tools.InvalidArgument:  "the node refused an argument; compare the call with what its listings show, and use only its ids and cursors",
	tools.NotFound:         "the node has nothing with this id for you; an id holds only on the machine that gave it",
	tools.NotAvailable:     "the node cannot do that in the present state; a bundle is uploaded before a submit, and an experiment started before a request",
	tools.Denied:           "the node denied the call, or has revoked you or this machine; list_activity on that node has any note, or ask the operator",
	tools.ApprovalRequired: "the call waits for the operator in the node's console; once list_activity on that node shows it approved, repeat it with exactly the same arguments",
	tools.PairingRequired:  "the node has not paired this machine; ask the operator to open the node in the console's queue",
	tools.LoginRequired:    "the node's login to its server has ended; ask the operator to log in again there",
	tools.RateLimited:      "too many calls for the node; wait a second, and use wait_seconds in place of polling",
	tools.OverBudget:       "a limit of the node's policy is used up; get_access on that node shows what is left",
	tools.DegradedMode:     "the node cannot write its audit log, or its state needs repair; tell the operator",
	tools.Unsupported:      "the node or its server cannot do that; get_access on that node shows what it supports",
	tools.Unavailable:      "the node could not do that now, and nothing was changed; try again later, or tell the operator",
	tools.Internal:         "the call failed inside the node's glados-agent; ask the operator to look at its console",
}

// subject is what an approval of a call for the node is about.
func subject(node string) string { return "node " + node }

// Forward implements facade.Router.
func (m *Module) Forward(ctx context.Context, c *facade.Call, f facade.Forwarded) (p facade.Plan[[]byte], err error) {
	l := m.link(f.Node)
	if l == nil {
		return p, facade.ErrNoNode
	}
	ctx, cancel := context.WithTimeout(ctx, facade.CallLimit+connectLimit) // a mutation's context has no limit of its own
	c.Defer(cancel)
	noteIDs(&c.IDs, f.Arguments)
	p.Terms = facade.Terms{
		Subject: subject(f.Node), Version: subject(f.Node), Summary: fmt.Sprintf("%s on %s", f.Tool.Name, f.Node),
		Facts: []facade.Fact{{Label: "Node", Value: f.Node + " (" + l.Destination + "), which then decides for itself"}},
	}
	var conn *connection
	who := caller{Place: l.place(), Agent: c.Agent}
	sent := newUnanswered(who, f)
	p.Check = func() (err error) {
		if conn, err = l.ready(ctx); err != nil {
			return err
		}
		return m.callers.passOnRevocation(ctx, conn, who)
	}
	if !f.Tool.ReadOnly {
		p.Begin = func() ([]state.Change, error) { return append(m.callers.note(who), m.repeats.begin(&sent)...), nil }
	}
	p.Act = func() ([]byte, error) {
		raw, err := conn.Call(ctx, f.Tool.Name, c.Agent, f.Event, sent.Key, f.Arguments)
		var reply []byte
		if err != nil {
			err = failureFor(err, f.Tool.ReadOnly)
		} else if reply = sift(f, c.Agent+l.machine(), raw); reply == nil && f.Tool.ReadOnly {
			err = errUnreadable
		} else if reply == nil {
			err = errLost
		}
		m.repeats.end(sent, err)
		noteIDs(&c.IDs, reply)
		return reply, err
	}
	return p, nil
}

// ready returns the connection for a call, or says why nothing can be sent.
func (l *link) ready(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	switch conn, s := l.await(ctx); {
	case s.State.takesCalls():
		return conn, nil
	case s.State == NeedsSignIn:
		return nil, errSignIn
	case s.State == NeedsInstall:
		return nil, errInstall
	case s.State == NotRunning:
		return nil, errNotRunning
	}
	return nil, errNoLink
}

// failureFor picks the agent's words for a call that the node refused, or did not answer.
func failureFor(err error, harmless bool) *tools.Failure {
	if theirs, refused := errors.AsType[*tools.Failure](err); refused {
		if advice, known := refusals[theirs.Code]; known {
			return tools.Fail(theirs.Code, advice)
		}
		if theirs.Code == tools.ConsoleNotRunning {
			return errNotRunning
		}
	}
	if harmless || errors.Is(err, gateway.ErrNotSent) {
		return errNoLink
	}
	return errLost
}

// noteIDs takes the ids for the audit log from arguments or a reply that has been checked.
func noteIDs(ids *facade.IDs, object []byte) {
	_ = json.Unmarshal(object, &struct {
		Bundle     *string `json:"bundle_id"`
		Experiment *string `json:"experiment_id"`
		Artifact   *string `json:"artifact_id"`
		Resource   *string `json:"resource_id"`
		Job        *string `json:"job_id"`
	}{&ids.Bundle, &ids.Experiment, &ids.Artifact, &ids.Resource, &ids.Job})
}
