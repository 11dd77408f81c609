package facade

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// Router is a module that carries calls to other machines, each of which decides them again.
type Router interface {
	// Nodes lists the names that the argument node may have.
	Nodes() []string
	// Forward plans the call on its node. The gate adds what the call needs here.
	Forward(context.Context, *Call, Forwarded) (Plan[[]byte], error)
}

// Forwarded is a call that names a node.
type Forwarded struct {
	Node string
	Tool *tools.Tool
	// Arguments are the agent's own, less node, and Args is what they parse to.
	Arguments []byte
	Args      tools.Args
	// Event is the id under which both audit logs record the call.
	Event string
}

// ErrNoNode refuses a node that the operator has not added.
var ErrNoNode = tools.Fail(tools.NotFound, "no node has this name; get_access lists the nodes")

var (
	errSecondHop         = tools.Fail(tools.Denied, "a call from another machine is never forwarded; leave out node")
	errNeedsApprovalHere = tools.Fail(tools.ApprovalRequired,
		"the call waits for the operator on this machine; once list_activity without node shows it approved, repeat it with exactly the same arguments")
)

// route notes the node that a call's arguments name, if any.
func (c *Call) route() error {
	routed, ok := c.args.(tools.Routed)
	switch {
	case !ok:
		return nil
	case keys.MachineOf(c.Agent) != "":
		return errSecondHop
	}
	c.event = audit.NewEventID()
	c.args, c.forwarded = routed.Args, &Forwarded{routed.Node, &c.handler.Tool, routed.Arguments, routed.Args, c.event}
	return nil
}

// planForward holds a call for a node to this machine's pairing rule and preset. The rest of the policy is the node's.
func (d *Dispatcher) planForward(ctx context.Context, c *Call) (p Plan[[]byte], err error) {
	a, err := d.agents.recheck(c)
	if err != nil {
		return p, err
	}
	if givesArtifact(c.handler.Reply) && !d.agents.mayReceive(a) {
		return p, errUnpaired
	}
	err = ErrNoNode
	for router := range implementing[Router](d.modules) {
		p, err = router.Forward(ctx, c, *c.forwarded)
	}
	if err != nil || c.handler.ReadOnly || c.handler.Reply == reflect.TypeFor[tools.ArtifactRef]() {
		return p, err
	}
	act := p.Act
	p.Needs, p.Act = []policy.Capability{policy.Run}, func() ([]byte, error) {
		reply, err := act()
		// The agent repeats a call that the node wants an approval for, or whose answer was lost.
		if err != nil && c.record.Approved && slices.Contains([]tools.Code{tools.ApprovalRequired, tools.OutcomeUnknown}, failureOf(err).Code) {
			err = errors.Join(err, d.exclusively(func() error { return d.approvals.unspend(c.IDs.Approval) }))
		}
		return reply, err
	}
	return p, nil
}

// givesArtifact reports whether a reply names an artifact of the caller's.
func givesArtifact(reply reflect.Type) bool {
	for f := range reply.Fields() {
		if f.Tag.Get("json") == "artifact_id" {
			return true
		}
	}
	return false
}

// unspend lets an approval be used again, unless it has been withdrawn.
func (s *approvals) unspend(id string) error {
	a, _ := s.table.Get(id)
	if a.State != used {
		return nil
	}
	a.State = approved
	return s.db.Commit(s.table.Put(id, a))
}

// nodesFor lists the nodes that an agent can reach. One of another machine can reach none.
func (c *core) nodesFor(agent string) (names []string) {
	for router := range implementing[Router](c.modules) {
		if keys.MachineOf(agent) == "" {
			names = append(names, router.Nodes()...)
		}
	}
	return names
}

// detail begins a record's detail with the call's node.
func (c *Call) detail(rest string) string {
	switch {
	case c.forwarded == nil:
		return rest
	case rest == "":
		return "on " + c.forwarded.Node
	}
	return "on " + c.forwarded.Node + ": " + rest
}
