package gateway

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

var (
	errNoConsole = tools.Fail(tools.ConsoleNotRunning, `ask the operator to start "glados-agent", then call again`)
	errLost      = tools.Fail(tools.OutcomeUnknown, "the console stopped answering during the call, which may have taken effect; once it is back, check with list_activity before you repeat it")
	errBadKey    = tools.Fail(tools.PairingRequired, `this agent's key file is not a readable ed25519 key; ask the operator to remove it and run "glados-agent pair" again`)
)

// relay passes the stdio gateway's calls to the broker, connecting when it must.
type relay struct {
	Options
	lock    chan struct{} // a lock on the rest, which a caller can give up waiting for
	link    *link
	keyFile fs.FileInfo // as it was when link was made; nil if absent
}

func newRelay(o Options) *relay { return &relay{Options: o, lock: make(chan struct{}, 1)} }

// call sends a call again only if the broker cannot have received it.
func (r *relay) call(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for range 2 {
		l, failure := r.connected(ctx)
		if failure != nil {
			return nil, failure
		}
		answer, err := l.call(ctx, tool, arguments)
		switch {
		case errors.Is(err, errNotSent):
		case err != nil:
			return nil, r.unanswered(tool)
		case answer.kind == kindReply:
			return answer.body, nil
		default:
			return nil, failureIn(answer)
		}
	}
	return nil, errNoConsole
}

func (r *relay) unanswered(tool string) *tools.Failure {
	if t := r.Find(tool); t != nil && !t.ReadOnly {
		return errLost
	}
	return errNoConsole
}

// connected returns a link that was made with the key as it is now.
func (r *relay) connected(ctx context.Context) (*link, *tools.Failure) {
	if ctx.Err() != nil || !send(r.lock, struct{}{}, ctx.Done()) {
		return nil, errNoConsole
	}
	defer func() { <-r.lock }()
	keyFile, _ := os.Stat(r.KeyFile) // dial reports a file that cannot be read
	if r.link != nil && r.link.usable() && sameVersion(keyFile, r.keyFile) {
		return r.link, nil
	}
	if r.link != nil {
		r.link.retire()
	}
	var failure *tools.Failure
	r.link, failure = r.dial()
	r.keyFile = keyFile
	return r.link, failure
}

func sameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (r *relay) dial() (*link, *tools.Failure) {
	conn, err := DialUnix(r.Socket)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errOtherUser
	}
	if err != nil {
		return nil, errNoConsole
	}
	w := newWire(conn)
	key, failure := r.key()
	if failure == nil {
		failure = w.introduce(r.Agent, key)
	}
	if failure != nil {
		_ = w.Close()
		return nil, failure
	}
	return newLink(w), nil
}

// key is nil for an agent that has none. A broken key is never passed over in silence.
func (r *relay) key() (ed25519.PrivateKey, *tools.Failure) {
	key, err := keys.LoadAgentKey(r.KeyFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errBadKey
	}
	return key, nil
}

func (r *relay) close() {
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	if r.link != nil {
		r.link.retire()
	}
}
