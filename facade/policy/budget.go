package policy

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Share reports whether an agent may take one more of something limited, of
// which the home has used total and this agent mine. The last tenth is kept for
// agents that have used little, so that one cannot starve the others.
func Share(limit, total, mine int64) bool {
	reserve := limit / 10
	return total < limit-reserve || total < limit && mine < reserve
}

// Window sums what was spent in the last span of time.
type Window struct {
	span time.Duration

	mu      sync.Mutex
	spends  []spend // oldest first
	total   int64
	byAgent map[string]int64
}

type spend struct {
	at     time.Time
	agent  string
	amount int64
}

// NewWindow makes an empty window.
func NewWindow(span time.Duration) *Window { return &Window{span: span, byAgent: map[string]int64{}} }

// Add counts an amount, whatever the limit. Add amounts in order of time.
func (w *Window) Add(at time.Time, agent string, amount int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.add(spend{at, agent, amount})
}

// Take counts one for the agent, if that is within its Share of limit.
func (w *Window) Take(now time.Time, agent string, limit int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire(now)
	if !Share(limit, w.total, w.byAgent[agent]) {
		return false
	}
	w.add(spend{now, agent, 1})
	return true
}

// Left is how much of limit is unspent.
func (w *Window) Left(now time.Time, limit int64) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire(now)
	return max(limit-w.total, 0)
}

func (w *Window) add(s spend) {
	s.at = s.at.Round(0) // by the wall clock, so that budgets refill while a laptop sleeps
	w.spends = append(w.spends, s)
	w.total += s.amount
	w.byAgent[s.agent] += s.amount
}

func (w *Window) expire(now time.Time) {
	for len(w.spends) > 0 && now.Sub(w.spends[0].at) >= w.span {
		s := w.spends[0]
		w.spends = w.spends[1:]
		w.total -= s.amount
		if w.byAgent[s.agent] -= s.amount; w.byAgent[s.agent] == 0 {
			delete(w.byAgent, s.agent)
		}
	}
}

// Throttle holds all agents together to a rate of calls. Its bucket has a
// reserve that a busy agent cannot touch, so that a flood leaves room for the
// others. Half of the reserve is only for agents that proved their name, since
// a flood can change names.
type Throttle struct {
	perSecond, reserve int

	mu     sync.Mutex
	home   *rate.Limiter
	agents map[string]*rate.Limiter // an agent that overruns its own is busy
}

const maxThrottled = 1024 // names remembered

// NewThrottle makes a full bucket.
func NewThrottle(perSecond int64) *Throttle {
	t := &Throttle{perSecond: int(perSecond), agents: map[string]*rate.Limiter{}}
	if perSecond > 0 {
		t.reserve = max(t.perSecond/4, 2)
	}
	t.home = rate.NewLimiter(rate.Limit(perSecond), t.perSecond+t.reserve)
	return t
}

// Allow reports whether the agent may make a call now, and counts it if so.
func (t *Throttle) Allow(now time.Time, agent string, proven bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.agents[agent]
	if own == nil {
		if len(t.agents) >= maxThrottled {
			clear(t.agents)
		}
		own = rate.NewLimiter(rate.Limit(t.perSecond)/4, max(t.reserve/2, 1))
		t.agents[agent] = own
	}
	floor := 0
	switch {
	case !own.AllowN(now, 1):
		floor = t.reserve
	case !proven:
		floor = t.reserve / 2
	}
	return t.home.TokensAt(now) >= float64(floor+1) && t.home.AllowN(now, 1)
}
