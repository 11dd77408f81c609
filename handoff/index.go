package handoff

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"glados-agent/handoff/view"
)

// index answers the console's and the agents' frequent questions without a walk
// through every artifact. Its lists only grow, or are replaced whole, so a copy
// of one's header is a snapshot; whoever reads one checks each row as it is now.
type index struct {
	mu       sync.Mutex
	held     []string
	byAgent  map[string][]string
	byOutput map[Output][]string
	released map[series][]releaseRef // oldest first
	live     map[string]int          // each agent's unrevoked releases
	change   chan struct{}           // closed, and replaced, at each change
}

// series names the artifacts that are compared with each other: one kind, of one Origin.Series, for one agent.
type series struct {
	agent, scope, origin string
	kind                 view.Kind
}

func (a Artifact) series() series {
	return series{a.Agent, a.Scope, cmp.Or(a.Series, a.Origin.ID), a.Kind}
}

type releaseRef struct {
	artifactID string
	position   int
	at         time.Time
}

func newIndex(all iter.Seq[Artifact]) *index {
	x := &index{byAgent: map[string][]string{}, byOutput: map[Output][]string{}, released: map[series][]releaseRef{}, live: map[string]int{}, change: make(chan struct{})}
	for a := range all {
		x.follow(revision{after: a})
	}
	for _, refs := range x.released {
		slices.SortStableFunc(refs, func(p, q releaseRef) int { return p.at.Compare(q.at) })
	}
	return x
}

func (x *index) update(revisions []revision) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, r := range revisions {
		x.follow(r)
	}
	close(x.change)
	x.change = make(chan struct{})
}

func (x *index) follow(r revision) {
	before, after := r.before, r.after
	if before.ID == "" {
		x.byAgent[after.Agent] = append(x.byAgent[after.Agent], after.ID)
		x.byOutput[after.Output()] = append(x.byOutput[after.Output()], after.ID)
	}
	switch {
	case before.State != Held && after.State == Held:
		x.held = append(x.held, after.ID)
	case before.State == Held && after.State != Held:
		x.held = slices.DeleteFunc(slices.Clone(x.held), func(id string) bool { return id == before.ID })
	}
	for i := len(before.Releases); i < len(after.Releases); i++ {
		x.released[after.series()] = append(x.released[after.series()], releaseRef{after.ID, i, after.Releases[i].Time})
	}
	if agent := cmp.Or(after.Agent, before.Agent); agent != "" {
		x.live[agent] += countLive(after) - countLive(before)
	}
}

func countLive(a Artifact) (n int) {
	for range a.Live() {
		n++
	}
	return n
}

// Changed returns a channel that is closed at the next change to any artifact.
func (s *Store) Changed() <-chan struct{} {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	return s.index.change
}

// Held yields the artifacts that wait for the operator, oldest first.
func (s *Store) Held() iter.Seq[Artifact] {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	ids := s.index.held
	return func(yield func(Artifact) bool) {
		for _, id := range ids {
			if a, _ := s.Get(id); a.State == Held && !yield(a) {
				return
			}
		}
	}
}

// IDsOf lists an agent's artifacts, oldest first, and may include removed ones. Do not change the result.
func (s *Store) IDsOf(agent string) []string {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	return s.index.byAgent[agent]
}

// Of yields an agent's artifacts, newest first. The operator's own have no agent.
func (s *Store) Of(agent string) iter.Seq[Artifact] { return s.newestOf(s.IDsOf(agent)) }

func (s *Store) newestOf(ids []string) iter.Seq[Artifact] {
	return func(yield func(Artifact) bool) {
		for _, id := range slices.Backward(ids) {
			if a, ok := s.Get(id); ok && !yield(a) {
				return
			}
		}
	}
}

// sameOutput yields the artifacts of a's output, newest first, a among them.
func (s *Store) sameOutput(a Artifact) iter.Seq[Artifact] {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	return s.newestOf(s.index.byOutput[a.Output()])
}

// ReleaseCounts gives the number of unrevoked releases of each agent that has asked for an artifact.
func (s *Store) ReleaseCounts() map[string]int {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	return maps.Clone(s.index.live)
}

// Previous returns the other artifact of a's kind and series that was last
// released to a's agent, or the zero Artifact.
func (s *Store) Previous(a Artifact) Artifact {
	s.index.mu.Lock()
	refs := s.index.released[a.series()]
	s.index.mu.Unlock()
	for _, ref := range slices.Backward(refs) {
		if other, ok := s.Get(ref.artifactID); ok && other.ID != a.ID && !other.Releases[ref.position].Revoked {
			return other
		}
	}
	return Artifact{}
}
