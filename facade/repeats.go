package facade

import (
	"slices"
	"sync"

	"glados-agent/facade/tools"
)

// A link can lose the answer to a call that made something, such as a job. Its repeat must not make another,
// even if it has no request_id and comes late. So the sender repeats the first call's key, and the node its first answer.

// mayRepeatWork reports whether the tool makes something new each time, unless it knows the call for a repeat.
func mayRepeatWork(t *Handler) bool {
	return slices.ContainsFunc(t.Fields, func(f tools.Field) bool { return f.Name == "request_id" })
}

// recent remembers the last few texts that were put in it. The zero value is ready to use.
type recent struct {
	mu      sync.Mutex
	entries [][2]string
}

const maxRecent = 1024

func (r *recent) get(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range slices.Backward(r.entries) {
		if e[0] == key {
			return e[1]
		}
	}
	return ""
}

func (r *recent) put(key, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries[max(len(r.entries)+1-maxRecent, 0):], [2]string{key, text})
}

// keepKey gives a forwarded call the key of an equal one whose outcome is unknown. Call the result with this one's error.
func (d *Dispatcher) keepKey(c *Call) (ended func(error)) {
	if !mayRepeatWork(c.handler) {
		return func(error) {}
	}
	call := Digest(c.forwarded.Node, c.Agent, c.handler.Name, string(tools.Encode(c.args)))
	earlier := d.unanswered.get(call)
	if earlier != "" {
		c.forwarded.Key = earlier
	}
	return func(err error) {
		if err == nil && earlier != "" {
			d.unanswered.put(call, "")
		} else if err != nil && failureOf(err).Code == tools.OutcomeUnknown {
			d.unanswered.put(call, c.forwarded.Key)
		}
	}
}

// answerOnce turns the plan of another machine's call into a replay, if a call with its key has succeeded.
func (d *Dispatcher) answerOnce(c *Call, p Plan[[]byte], err error) (Plan[[]byte], error) {
	if c.who.CallKey == "" || !mayRepeatWork(c.handler) || err == nil && p.Replay {
		return p, err
	}
	key := Digest(c.Agent, c.who.CallKey, c.handler.Name)
	if reply := d.answered.get(key); reply != "" {
		return Replay([]byte(reply)), nil
	}
	act := p.Act
	p.Act = func() ([]byte, error) {
		reply, err := act()
		if err == nil {
			d.answered.put(key, string(reply))
		}
		return reply, err
	}
	return p, err
}
