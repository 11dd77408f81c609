package nodes

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"sync"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/keys"
)

// State is how a node stands, in the words that the operator reads.
type State string

// The states. In the first five, ssh is signed in.
const (
	Connected    State = "connected"
	Unpaired     State = "not paired"
	Revoked      State = "revoked"
	NotRunning   State = "not running"
	NotAnswering State = "not answering"

	Connecting   State = "connecting"
	Unreachable  State = "unreachable"
	NeedsSignIn  State = "needs sign-in"
	NeedsInstall State = "needs install"
	Offline      State = "not connected"
)

// Linked reports whether ssh is signed in.
func (s State) Linked() bool { return s.takesCalls() || s == NotRunning || s == NotAnswering }

// takesCalls includes the states in which the node will refuse, so that it records that.
func (s State) takesCalls() bool { return s == Connected || s == Unpaired || s == Revoked }

// Status is a node as the operator sees it. Agents see only its name.
type Status struct {
	Node
	State State
	// Detail gives the cause and the remedy, unless it is Connected. It may hold outside text.
	Detail string
	// Waiting is the number of items in its queue.
	Waiting int
	// Fingerprint is of this machine's key for the node, and Code is what pairs that.
	Fingerprint, Code string
}

// trouble is an error with the state that it leaves a node in.
type trouble struct {
	state  State
	detail string
}

func (t trouble) Error() string { return t.detail }

const (
	pollPeriod   = time.Second      // between two questions about the node's queue
	answerLimit  = 20 * time.Second // for the answer to such a question
	minPause     = time.Second      // between two tries to connect; it doubles, but a call cuts it short
	maxPause     = 30 * time.Second
	steadyAfter  = 5 * time.Second  // a link that lasted so long begins the pauses anew
	connectLimit = 10 * time.Second // for which a call waits for the link
)

// link keeps one node connected.
type link struct {
	dialer
	host    *facade.Host
	callers *callers
	stop    context.CancelFunc
	wake    work.Signal

	mu      sync.Mutex
	now     Status
	conn    *connection   // nil unless the state is Linked
	changed chan struct{} // closed and replaced at each report
}

func startLink(host *facade.Host, callers *callers, d dialer, first *connection) *link {
	public := d.key.Public().(ed25519.PublicKey)
	ctx, stop := host.Bind(context.Background())
	l := &link{dialer: d, host: host, callers: callers, stop: stop, wake: work.NewSignal(), changed: make(chan struct{})}
	l.now = Status{Node: d.Node, State: Connecting, Fingerprint: keys.Fingerprint(public), Code: keys.PairingCode(d.machine(), public)}
	host.Go(func(context.Context) { l.run(ctx, first) })
	return l
}

func (l *link) status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.now
}

func (l *link) report(conn *connection, state State, detail string, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.now
	l.conn, l.now.State, l.now.Detail, l.now.Waiting = conn, state, detail, waiting
	close(l.changed)
	l.changed = make(chan struct{})
	if l.now != before {
		l.host.Changed()
	}
}

// run connects again whenever the link drops. Once ssh is refused it stops, since more tries could lock the account.
func (l *link) run(ctx context.Context, conn *connection) {
	for pause := minPause; ; conn = nil {
		var err error
		if conn == nil {
			conn, err = l.dial(ctx, nil)
		}
		if began := time.Now(); err == nil {
			l.attend(ctx, conn)
			conn.close()
			if time.Since(began) > steadyAfter {
				pause = minPause
			}
			err = trouble{Connecting, "the link dropped"}
			l.noteDrop(ctx, err)
		}
		t, known := errors.AsType[trouble](err)
		if !known {
			t = trouble{Unreachable, err.Error()}
		}
		if l.report(nil, t.state, t.detail, 0); t.state == NeedsSignIn || !work.Sleep(ctx, minPause) {
			return
		}
		select {
		case <-time.After(pause - minPause):
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		pause = min(2*pause, maxPause)
	}
}

func (l *link) noteDrop(ctx context.Context, cause error) {
	if ctx.Err() == nil {
		action := facade.Action{Name: "lose_link", Agent: facade.BrokerName, Restricts: true}
		_ = l.host.Do(action, func() error { return tools.Fail(tools.Unavailable, "to "+l.Name).Wrap(cause) }) // only for the record
	}
}

// attend follows the node's standing until the connection or ctx ends.
func (l *link) attend(ctx context.Context, conn *connection) {
	untold := map[string]bool{} // agents whose revocation the node's present broker did not take
	for introduced := false; ; {
		standing, err := conn.poll(ctx, introduced)
		failure, refused := errors.AsType[*tools.Failure](err)
		if introduced && refused { // its broker has gone, and another may be there already
			introduced = false
			clear(untold)
			continue
		}
		switch introduced = introduced || err == nil; {
		case ctx.Err() != nil || !conn.Usable():
			return
		case refused && failure.Code == tools.ConsoleNotRunning:
			l.report(conn, NotRunning, `start "glados-agent" there, on `+cmp.Or(l.Home, "its default home"), 0)
		case refused:
			l.report(conn, NotRunning, `its broker is of another release; there, run "glados-agent stop" and start it again`, 0)
		case err != nil:
			l.report(conn, NotAnswering, "its broker gives no answer that can be read", 0)
		case standing.Paired:
			l.report(conn, Connected, "", standing.Waiting)
			l.callers.passOnRevocations(ctx, conn, l.place(), untold)
		case standing.Revoked:
			l.report(conn, Revoked, "its operator revoked this machine; pair it again", 0)
		default:
			l.report(conn, Unpaired, "in its console, open the pairing and type "+l.status().Code, 0)
		}
		select {
		case <-time.After(pollPeriod):
		case <-l.wake:
		case <-conn.exited:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (c *connection) poll(ctx context.Context, introduced bool) (tools.Standing, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	if !introduced {
		if err := c.Introduce(ctx); err != nil {
			return tools.Standing{}, err
		}
	}
	return c.Standing(ctx)
}

// await returns the connection, which may be nil, and the status. If the node takes no calls now, it first has the link try once more.
func (l *link) await(ctx context.Context) (*connection, Status) {
	for tried := false; ; tried = true {
		l.mu.Lock()
		conn, s, changed := l.conn, l.now, l.changed
		l.mu.Unlock()
		settled := s.State != Connecting && (conn == nil || conn.Usable())
		if ctx.Err() != nil || settled && (tried || s.State.takesCalls() || s.State == NeedsSignIn) {
			return conn, s
		}
		l.wake.Send()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// pair proposes this machine to the node's operator, unless it is paired.
func (l *link) pair(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	conn, s := l.await(ctx)
	switch {
	case s.State == Connected:
		return s, nil
	case conn == nil || ctx.Err() != nil:
		return s, errors.New(l.Name + " was added, but its link is not answering; see \"glados-agent node list\"")
	case conn.ProposePairing(ctx) != nil:
		return s, errors.New(l.Name + " was added, but did not take the pairing; run \"glados-agent doctor\" there, then this again")
	}
	return s, nil
}
