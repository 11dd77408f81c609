package gateway

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// A link to a node begins with a line from the node's Bridge, and goes on with the socket's frames:
// calls, cancellations and answers. A call's label is a verb, and its operands after spaces.
const (
	greetingPrefix = "glados-agent link "
	greeting       = greetingPrefix + "1\n"

	// The bridge answers these.
	verbConnect = "connect" // dials the node's broker anew, and answers with its challenge
	verbHello   = "hello"   // MACHINE; body: public key and signature
	verbPair    = "pair"    // MACHINE; body: public key
	// The broker answers these.
	verbStanding = "standing"
	verbForget   = "forget" // AGENT
	verbCall     = "call"   // TOOL AGENT EVENT KEY; body: arguments

	// maxBanner bounds what a login shell may print before the greeting.
	maxBanner = 1 << 20
)

// Errors of a link to a node. Any other, but a *tools.Failure, means that a call was sent and not answered.
var (
	ErrNotSent    = errNotSent
	ErrNoGreeting = errors.New("the other end did not greet as glados-agent does")
	ErrOtherLink  = errors.New("the other end speaks another version of the link")
)

// Node is this machine's end of a link. All that it returns, a *tools.Failure too, is the node's word, and unchecked.
type Node struct {
	link    *link
	machine string
	key     ed25519.PrivateKey
}

// OpenNode waits for the greeting on conn. Closing conn ends the wait, and the link.
func OpenNode(conn *net.UnixConn, machine string, key ed25519.PrivateKey) (*Node, error) {
	w := newWire(conn)
	for skipped := 0; skipped < maxBanner; {
		line, err := w.reader.ReadSlice('\n')
		switch skipped += len(line); {
		case string(line) == greeting:
			return &Node{newLink(w), machine, key}, nil
		case strings.HasPrefix(string(line), greetingPrefix):
			return nil, ErrOtherLink
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, io.ErrUnexpectedEOF
		}
	}
	return nil, ErrNoGreeting
}

// Usable reports whether the link is still whole.
func (n *Node) Usable() bool { return n.link.usable() }

func (n *Node) ask(ctx context.Context, body []byte, label ...string) ([]byte, error) {
	answer, err := n.link.call(ctx, strings.Join(label, " "), body)
	switch {
	case err != nil:
		return nil, err
	case answer.kind != kindReply:
		return nil, failureIn(answer)
	}
	return answer.body, nil
}

// Introduce proves this machine's key to the node's broker. Do so again whenever that has restarted.
func (n *Node) Introduce(ctx context.Context) error {
	challenge, err := n.ask(ctx, nil, verbConnect)
	if err == nil {
		_, err = n.ask(ctx, proof(n.key, n.machine, challenge), verbHello, n.machine)
	}
	return err
}

// ProposePairing leaves this machine's key for the node's operator to confirm.
func (n *Node) ProposePairing(ctx context.Context) error {
	_, err := n.ask(ctx, n.key.Public().(ed25519.PublicKey), verbPair, n.machine)
	return err
}

// Standing asks whether this machine is paired, and how much waits on the node.
func (n *Node) Standing(ctx context.Context) (s tools.Standing, err error) {
	reply, err := n.ask(ctx, nil, verbStanding)
	if err == nil && (json.Unmarshal(reply, &s) != nil || s.Waiting < 0) {
		return tools.Standing{}, errBadFrame
	}
	return s, err
}

// Call makes an agent's call on the node, once.
func (n *Node) Call(ctx context.Context, tool, agent, event, key string, arguments []byte) ([]byte, error) {
	return n.ask(ctx, arguments, verbCall, tool, agent, event, key)
}

// Forget has the node take back all that one of this machine's agents holds there.
func (n *Node) Forget(ctx context.Context, agent string) error {
	_, err := n.ask(ctx, nil, verbForget, agent)
	return err
}

// machineCaller is a Caller that can be a node.
type machineCaller interface {
	Standing(machine tools.Identity) tools.Standing
	Forget(agent tools.Identity) *tools.Failure
}

var (
	callLabel   = regexp.MustCompile(`^` + verbCall + ` (\w+) (\S+) ([0-9a-f]{16}) ([0-9a-f]{16})$`)
	errBadLabel = tools.Fail(tools.Unsupported, "the request is not one that a machine can make")
)

// machineCall reads the label of another machine's call, and returns who makes it and how to answer.
func machineCall(c Caller, machine tools.Identity, label string) (tools.Identity, callFunc) {
	if words := callLabel.FindStringSubmatch(label); words != nil && keys.CheckAgentName(words[2]) == nil {
		who := tools.Identity{Name: words[2] + machine.Name, Key: machine.Key, Event: words[3], CallKey: words[4]}
		return who, func(ctx context.Context, _ string, arguments []byte) ([]byte, *tools.Failure) {
			return c.Call(ctx, who, words[1], arguments)
		}
	}
	return machine, func(context.Context, string, []byte) ([]byte, *tools.Failure) {
		node, isNode := c.(machineCaller)
		switch verb, agent, _ := strings.Cut(label, " "); {
		case isNode && verb == verbStanding:
			return tools.Encode(node.Standing(machine)), nil
		case isNode && verb == verbForget && keys.CheckAgentName(agent) == nil:
			return nil, node.Forget(tools.Identity{Name: agent + machine.Name, Key: machine.Key})
		}
		c.Refuse(machine.Name, reasonBadFrame)
		return nil, errBadLabel
	}
}
