package gateway

import (
	"io"
	"sync"

	"glados-agent/facade/tools"
)

// Bounds of one listener.
const (
	maxConnections = 256
	maxAgentCalls  = 32  // in flight for one agent, over all its connections
	maxCalls       = 512 // in flight for all; past it, only an agent with none may call
)

// room shares a listener's connections and calls, so that no agent can shut another out.
type room struct {
	mu     sync.Mutex
	seats  map[*seat]bool
	calls  map[party]int
	total  int    // the sum of calls
	clock  uint64 // orders the seats' last uses
	closed bool
}

// party is an identity as a map key. Taking a name without its key makes another party.
type party struct{ name, key, bearer string }

// seat is one connection. The room's lock guards its fields.
type seat struct {
	conn  io.Closer
	party party // zero until the peer is known
	calls int
	used  uint64
}

func newRoom() *room { return &room{seats: map[*seat]bool{}, calls: map[party]int{}} }

// enter seats a new connection. A full room closes an idle one, whose client
// will reconnect when it next calls; if none is idle, it closes conn and returns nil.
func (r *room) enter(conn io.Closer) *seat {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.seats) >= maxConnections {
		r.evict()
	}
	if r.closed || len(r.seats) >= maxConnections {
		_ = conn.Close()
		return nil
	}
	s := &seat{conn: conn}
	r.seats[s] = true
	r.touch(s)
	return s
}

// evict closes the longest idle connection of the party that has the most.
func (r *room) evict() {
	held := map[party]int{}
	for s := range r.seats {
		held[s.party]++
	}
	var worst *seat
	for s := range r.seats {
		if s.calls > 0 {
			continue
		}
		if worst == nil || held[s.party] > held[worst.party] || held[s.party] == held[worst.party] && s.used < worst.used {
			worst = s
		}
	}
	if worst != nil {
		_ = worst.conn.Close()
		delete(r.seats, worst)
	}
}

func (r *room) touch(s *seat) {
	r.clock++
	s.used = r.clock
}

// identify says whose connection s is.
func (r *room) identify(s *seat, who tools.Identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.party = party{who.Name, string(who.Key), string(who.Bearer[:])}
}

// begin takes a place for one call. It returns the function that gives the place back, or nil if there is none.
func (r *room) begin(s *seat) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := s.party
	if r.calls[p] >= maxAgentCalls || r.total >= maxCalls && r.calls[p] > 0 {
		return nil
	}
	r.count(s, p, 1)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.count(s, p, -1)
	}
}

func (r *room) count(s *seat, p party, change int) {
	r.touch(s)
	s.calls += change
	r.total += change
	if r.calls[p] += change; r.calls[p] == 0 {
		delete(r.calls, p)
	}
}

func (r *room) leave(s *seat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.seats, s)
}

// close ends every connection, and admits no more.
func (r *room) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for s := range r.seats {
		_ = s.conn.Close()
	}
}
