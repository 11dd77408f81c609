package gateway

import (
	"io"
	"sync"
	"time"

	"glados-agent/facade/tools"
)

// Bounds of one listener.
const (
	maxConnections = 256
	maxAgentCalls  = 32  // in flight for one agent, over all its connections
	maxCalls       = 512 // in flight for all; past it, only an agent with none may call
	// introductionGrace is how long a new connection has to say whose it is, before a flood may push it out.
	introductionGrace = 250 * time.Millisecond
)

// connLimiter shares a listener's connections and calls, so that no agent can shut another out.
type connLimiter struct {
	mu     sync.Mutex
	conns  map[*trackedConn]bool
	calls  map[client]int
	total  int    // the sum of calls
	clock  uint64 // orders the connections' last uses
	closed bool
}

// client is an identity as a map key. Taking a name without its key makes another client.
type client struct {
	name, key, bearer string
	web               tools.WebIdentity
}

func clientOf(who tools.Identity) client {
	return client{who.Name, string(who.Key), string(who.Bearer[:]), who.Web}
}

// trackedConn is one connection. The limiter's lock guards its fields.
type trackedConn struct {
	conn   io.Closer
	client client // zero until the peer is known
	calls  int
	used   uint64
	opened time.Time
}

func newConnLimiter() *connLimiter {
	return &connLimiter{conns: map[*trackedConn]bool{}, calls: map[client]int{}}
}

// add tracks a new connection. At the limit it closes an idle one, whose client
// will reconnect when it next calls; if none is idle, it closes conn and returns nil.
func (l *connLimiter) add(conn io.Closer) *trackedConn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if victim := l.victim(); victim != nil {
		_ = victim.conn.Close()
		delete(l.conns, victim)
	}
	if l.closed || len(l.conns) >= maxConnections {
		_ = conn.Close()
		return nil
	}
	c := &trackedConn{conn: conn, opened: time.Now()}
	l.conns[c] = true
	l.touch(c)
	return c
}

// graceLeft is how long to wait before add, so that it closes no connection that has had no time to be read.
func (l *connLimiter) graceLeft(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if victim := l.victim(); victim != nil && victim.client == (client{}) {
		return max(victim.opened.Add(introductionGrace).Sub(now), 0)
	}
	return 0
}

// victim is nil below the limit. At it, it is the longest idle connection of the client that has the most.
func (l *connLimiter) victim() *trackedConn {
	if len(l.conns) < maxConnections {
		return nil
	}
	held := map[client]int{}
	for c := range l.conns {
		held[c.client]++
	}
	var worst *trackedConn
	for c := range l.conns {
		if c.calls > 0 {
			continue
		}
		if worst == nil || held[c.client] > held[worst.client] || held[c.client] == held[worst.client] && c.used < worst.used {
			worst = c
		}
	}
	return worst
}

func (l *connLimiter) touch(c *trackedConn) {
	l.clock++
	c.used = l.clock
}

// identify says whose connection c is.
func (l *connLimiter) identify(c *trackedConn, who tools.Identity) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.client = clientOf(who)
}

// begin counts one more call. It returns the function that ends the call, or nil at the limit.
func (l *connLimiter) begin(c *trackedConn) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	who := c.client
	if l.calls[who] >= maxAgentCalls || l.total >= maxCalls && l.calls[who] > 0 {
		return nil
	}
	l.count(c, who, 1)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count(c, who, -1)
	}
}

func (l *connLimiter) count(c *trackedConn, who client, change int) {
	l.touch(c)
	c.calls += change
	l.total += change
	if l.calls[who] += change; l.calls[who] == 0 {
		delete(l.calls, who)
	}
}

func (l *connLimiter) remove(c *trackedConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, c)
}

// close ends every connection, and admits no more.
func (l *connLimiter) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for c := range l.conns {
		_ = c.conn.Close()
	}
}
