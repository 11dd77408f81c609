package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff"
	"glados-agent/internal/panics"
	"glados-agent/internal/state"
)

var (
	errManyHeld  = tools.Fail(tools.OverBudget, "held_artifacts already wait for the operator; wait for them to be released or denied")
	errOverLimit = errors.New("it would exceed held_mib")
	errNoModule  = errors.New("this release of glados-agent does not know where it came from")
)

// holder takes agents' requests for outputs, and downloads them. All that follows a request
// happens in the background, so neither the content, its size nor its absence shows in a reply (S-1).
type holder struct {
	*core
	store     *handoff.Store
	agents    *Agents
	rules     *Rules
	downloads work.KeyedMutex // by origin
}

// label gives an artifact's title, and the ids for its audit records.
func (c *core) label(a handoff.Artifact) (title string, ids IDs) {
	name := a.Origin.ID
	if producer, ok := c.module(a.Module).(Producer); ok {
		name, ids = producer.Identify(a.Origin)
	}
	ids.Artifact = a.ID
	return string(a.Kind) + " of " + name, ids
}

// NewArtifactID is for a module that must store an artifact's id before it calls Host.Hold.
func NewArtifactID() string { return state.NewID("art") }

func (h *holder) plan(c *Call, a handoff.Artifact) (p Plan[tools.ArtifactRef], err error) {
	a.ID, a.Agent, a.State, a.Requested = cmp.Or(a.ID, NewArtifactID()), c.Agent, handoff.Held, h.Now()
	_, c.IDs = h.label(a)
	reply := func(id string) tools.ArtifactRef {
		c.IDs.Artifact = id
		return tools.ArtifactRef{ID: id, State: string(handoff.Held)}
	}
	if earlier, err := h.check(c, a); earlier != "" || err != nil {
		return Replay(reply(earlier)), err
	}
	p.Act = func() (tools.ArtifactRef, error) {
		h.authority.Lock()
		defer h.authority.Unlock()
		if earlier, err := h.check(c, a); earlier != "" || err != nil {
			return reply(earlier), err
		}
		defer h.background(func() { h.deliver(a.ID) })
		return reply(a.ID), h.store.Add(a)
	}
	return p, nil
}

// check returns the id of the agent's held artifact of the same output, if it has one. Otherwise it says whether one more may be held.
func (h *holder) check(c *Call, a handoff.Artifact) (earlier string, err error) {
	if err := h.agents.recheckRecipient(c); err != nil {
		return "", err
	}
	var all, mine int64
	for held := range h.store.Held() {
		if all++; held.Agent != a.Agent {
			continue
		}
		if mine++; held.Output() == a.Output() {
			return held.ID, nil
		}
	}
	if !policy.Share(h.rules.Policy().Limits.HeldArtifacts, all, mine) {
		return "", errManyHeld
	}
	return "", nil
}

// resume goes on with the artifacts that had not arrived when the last run ended.
func (h *holder) resume() {
	for a := range h.store.Held() {
		if !a.Reviewable() {
			h.background(func() { h.deliver(a.ID) })
		}
	}
}

// retryPause is the wait after even the note that an artifact is missing could not be stored.
const retryPause = 10 * time.Second

// deliver waits for a held artifact's output, and stores either its content or why it has none.
func (h *holder) deliver(id string) {
	ctx, cancel := context.WithCancel(h.work.Context())
	defer cancel()
	go func() {
		defer cancel()
		h.awaitDecision(ctx, id) // as when its agent is revoked
	}()
	for a, _ := h.store.Get(id); !a.Reviewable() && ctx.Err() == nil; a, _ = h.store.Get(id) {
		err := panics.Catch(func() error {
			if producer, ok := h.module(a.Module).(Producer); ok && a.Content == "" {
				producer.Wait(ctx, a.Origin)
			}
			return h.fetch(ctx, id, h.checkLimit)
		})
		if h.notePanic(err); err == nil || ctx.Err() != nil || h.store.MarkMissing(id, err.Error()) == nil {
			return
		}
		work.Sleep(ctx, retryPause)
	}
}

// awaitDecision returns once the artifact is no longer held, or ctx is done.
func (h *holder) awaitDecision(ctx context.Context, id string) {
	for {
		changed := h.store.Changed()
		if a, _ := h.store.Get(id); a.State != handoff.Held {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// fetch gives an artifact its content, unless another has the same already, and finds its warnings.
// If limit is not nil, it can end the download after each MiB.
func (h *holder) fetch(ctx context.Context, id string, limit func(id string, bytes int64) error) error {
	a, _ := h.store.Get(id)
	unlock, err := h.downloads.Lock(ctx, fmt.Sprint(a.Output()))
	if err != nil {
		return err
	}
	defer unlock()
	reused, err := h.store.Reuse(id)
	if err == nil && !reused {
		err = h.download(ctx, a, limit)
	}
	if err != nil {
		return err
	}
	return h.store.Inspect(ctx, id, h.secrets())
}

func (h *holder) download(ctx context.Context, a handoff.Artifact, limit func(id string, bytes int64) error) error {
	producer, ok := h.module(a.Module).(Producer)
	if !ok {
		return errNoModule
	}
	body, size, err := producer.Download(ctx, a)
	if err != nil {
		return err
	}
	defer body.Close()
	defer context.AfterFunc(ctx, func() { _ = body.Close() })()
	meter := h.transfers.Begin(work.Transfer{ID: a.ID, Label: "downloading " + string(a.Kind), Total: size}, h.changes)
	defer meter.End()
	var complete handoff.Completion
	if completer, ok := producer.(Completer); ok {
		complete = func(data *io.SectionReader) (string, func(io.Writer) error) { return completer.Complete(a, data) }
	}
	if err = h.store.Fill(a.ID, meter.Reader(body, limit), complete); err != nil && !errors.Is(err, errOverLimit) {
		return fmt.Errorf("the download did not finish (%s)", cmp.Or(Cause(err), "the connection broke"))
	}
	return err
}

// checkLimit returns nil if held_mib covers so many bytes of one artifact, beside all others that are held or arriving.
func (h *holder) checkLimit(id string, bytes int64) error {
	arriving := map[string]int64{}
	for _, t := range h.transfers.List() { // before the rows, so that one just finished is not missed
		arriving[t.ID] = t.Done
	}
	counted := map[handoff.Output]bool{}
	for a := range h.store.Held() {
		if size := max(arriving[a.ID], a.Facts.Bytes); a.ID != id && size > 0 && !counted[a.Output()] {
			counted[a.Output()], bytes = true, bytes+size
		}
	}
	if bytes > h.rules.Policy().Limits.HeldMiB<<20 {
		return errOverLimit
	}
	return nil
}
