package facade

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
)

// ItemKind is what an item of the queue asks of the operator.
type ItemKind string

// The kinds, each with what opens it.
const (
	ArtifactItem  ItemKind = "artifact"  // Review, then Release; Refetch if Stalled
	ApprovalItem  ItemKind = "approval"  // Open
	PairingItem   ItemKind = "pairing"   // Open
	BundleItem    ItemKind = "bundle"    // Open
	RepairItem    ItemKind = "repair"    // Open
	UnsettledItem ItemKind = "unsettled" // Settle
)

// Item is one thing that waits for the operator.
type Item struct {
	ID     string
	Kind   ItemKind
	Agent  string // empty if no agent asked
	Title  string
	Reason string // the agent's words
	At     time.Time

	Warnings []view.Warning
	// Transfer is set while an artifact is still arriving.
	Transfer *Transfer
	// Stalled marks an artifact that did not arrive: it was over held_mib, or glados-agent was stopped.
	Stalled bool
	// Start marks an unsettled request as a start, and not a submit.
	Start bool
}

const (
	repairID = "repair"
	maxNote  = 500 // characters
)

// Queue lists what waits, oldest first, so that a new item moves no other.
func (o Operator) Queue() []Item {
	b := o.b
	if err := b.damage(); err != nil {
		return []Item{{ID: repairID, Kind: RepairItem, Title: err.Error()}}
	}
	items := append(o.heldItems(), b.live.proposalItems()...)
	for a := range b.approvals.All() {
		if b.waits(a) {
			items = append(items, Item{ID: a.ID, Kind: ApprovalItem, Agent: a.Agent, Title: b.approvalTitle(a), At: a.Asked})
		}
	}
	for e := range b.journal.All() {
		if !b.live.claimed(e.Key) {
			s := e.Submission
			items = append(items, Item{
				ID: e.Key, Kind: UnsettledItem, Agent: s.Agent, At: e.Sent, Start: e.Tool == tools.StartExperiment,
				Title: "no answer to " + e.Tool + " of " + s.Name,
			})
		}
	}
	slices.SortStableFunc(items, func(x, y Item) int { return x.At.Compare(y.At) })
	return items
}

func (o Operator) heldItems() (items []Item) {
	transfers := o.b.live.allTransfers() // before the rows, so that one just finished is not taken for stalled
	for a := range o.b.artifacts.Held() {
		item := Item{ID: a.ID, Kind: ArtifactItem, Agent: a.Agent, Title: o.b.artifactTitle(a), Reason: a.Reason, At: a.Requested}
		if a.Content != "" {
			item.Warnings = warnings(a, o.b.artifacts.Previous(a))
		} else {
			item.Transfer = findTransfer(transfers, a.ID)
			item.Stalled = item.Transfer == nil
		}
		items = append(items, item)
	}
	return items
}

func warnings(a, previous handoff.Artifact) []view.Warning {
	release, _ := previous.Latest()
	if !a.Inspected {
		unchecked := view.Warning{Short: "unchecked", Long: "Its content has not been checked yet for secrets or hidden characters."}
		return append(view.Warnings(a.Facts, 0, release.Bytes), unchecked)
	}
	return view.Warnings(a.Facts, a.Trials, release.Bytes)
}

func (b *Broker) experimentName(scope, id string) string {
	if be := b.backend.Load(); be.scope == scope && be.row(id).Name != "" {
		return be.row(id).Name
	}
	if s, ok := b.submission(scope, id); ok {
		return s.Name
	}
	return id
}

func (b *Broker) artifactTitle(a handoff.Artifact) string {
	return string(a.Kind) + " of " + b.experimentName(a.Scope, a.ExperimentID)
}

// Deny refuses items of the queue, with a note for the agents that asked. It tries them all.
func (o Operator) Deny(ids []string, note string) error {
	note = handoff.Masked(strings.ToValidUTF8(strings.TrimSpace(note), "?"), o.b.secrets())
	if len([]rune(note)) > maxNote {
		return fmt.Errorf("a note is at most %d characters", maxNote)
	}
	var err error
	for _, id := range ids {
		err = errors.Join(err, o.deny(id, note))
	}
	return err
}

func (o Operator) deny(id, note string) error {
	b := o.b
	if a, ok := b.artifacts.Get(id); ok {
		d := artifactDeed("deny", a)
		d.restricts = true
		return o.act(d, func() error { return b.artifacts.Deny(id, note) })
	}
	if a, ok := b.waitingApproval(id); ok {
		return o.act(deed{action: "deny", detail: a.Tool, agent: a.Agent, approvalID: id, restricts: true}, func() error {
			b.mu.Lock()
			defer b.mu.Unlock()
			return b.answerApproval(id, refused, note)
		})
	}
	if p, ok := b.live.proposal(id); ok {
		return o.act(deed{action: "deny", detail: string(p.item.Kind), agent: p.item.Agent, restricts: true}, func() error {
			return b.dropProposal(id)
		})
	}
	if _, unsettled := b.journal.Get(id); unsettled || id == repairID {
		return errors.New("that cannot be denied; open it to deal with it")
	}
	return ErrGone
}
