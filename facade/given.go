package facade

import (
	"io"
	"iter"

	"glados-agent/handoff"
)

// Held yields the module's artifacts that wait for the operator, oldest first.
func (h *Host) Held() iter.Seq[handoff.Artifact] {
	return func(yield func(handoff.Artifact) bool) {
		for a := range h.gate.Artifacts.store.Held() {
			if a.Module == h.module && !yield(a) {
				return
			}
		}
	}
}

// Released is one release that its agent can read.
type Released struct {
	handoff.Release
	artifact handoff.Artifact
	store    *handoff.Store
}

// Released yields what the agent can read now of one series of the module's artifacts, newest first.
func (h *Host) Released(agent, series string) iter.Seq[Released] {
	return func(yield func(Released) bool) {
		store, agents := h.gate.Artifacts.store, h.gate.Agents
		if !agents.mayReceive(agents.named(agent)) {
			return
		}
		for a := range store.Of(agent) {
			for r := range a.Live() {
				if a.Module == h.module && a.Series == series && !yield(Released{r, a, store}) {
					return
				}
			}
		}
	}
}

// Text returns the bytes that the agent was given. A reply may depend on them.
func (r Released) Text() ([]byte, error) { return r.store.ReadAt(r.Release, make([]byte, r.Bytes), 0) }

// Whole returns the artifact that the release was cut from, unmasked. No reply may depend on it.
func (r Released) Whole() ([]byte, error) {
	content, err := r.store.OpenOriginal(r.artifact)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content.Data)
}
