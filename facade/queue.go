package facade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
)

// ItemKind is the word under which the queue lists an item.
type ItemKind string

// The gate's own kinds. Modules add theirs.
const (
	ArtifactItem ItemKind = "artifact" // for Artifacts.Review, unless it has Choices
	ApprovalItem ItemKind = "approval"
	PairingItem  ItemKind = "pairing"
	RepairItem   ItemKind = "repair"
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
	// Problem says in a word or two what is wrong with it, if anything.
	Problem string
	// Detail says more of what went wrong, in one line of outside text. It may be empty.
	Detail string
	// Question and Choices are set for an item that is answered with a key, and grants nothing.
	Question string
	Choices  []Choice

	// CanConfirm and CanDeny say whether Queue.Open and Queue.Deny apply. The gate sets them.
	CanConfirm, CanDeny bool
}

// Choice is one answer to an item's Question.
type Choice struct {
	Key, Label string
	// Done says what has happened, once Do has succeeded.
	Done string
	Do   func(context.Context) error
}

// Entry is an Item with what the gate needs to act on it.
type Entry struct {
	Item
	IDs IDs
	// Prepare, if set, builds what the operator confirms with a token.
	Prepare func() (*Request, error)
	// Deny, if set, refuses the item, with a note for the agent.
	Deny func(note string) error
}

// Queue is what waits for the operator, in the gate and in every module.
type Queue struct {
	*core
	agents    *Agents
	approvals *approvals
	artifacts *Artifacts
	proposals *proposals
	web       *admissions
	repair    func() error
}

func (q *Queue) entries() []Entry {
	if damage := q.integrity.damage(); damage != nil {
		return []Entry{repairEntry(damage, q.repair)}
	}
	all := slices.Concat(q.artifacts.entries(), q.proposals.entries(), q.web.entries(), q.approvals.entries(q.agents))
	for m := range implementing[Queuer](q.modules) {
		all = append(all, m.Queue()...)
	}
	return all
}

func findEntry(all []Entry, id string) (Entry, bool) {
	if i := slices.IndexFunc(all, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return all[i], true
	}
	return Entry{}, false
}

// Items lists what waits, oldest first.
func (q *Queue) Items() (items []Item) {
	for _, e := range q.entries() {
		e.CanConfirm, e.CanDeny = e.Prepare != nil, e.Deny != nil
		items = append(items, e.Item)
	}
	slices.SortStableFunc(items, func(x, y Item) int { return x.At.Compare(y.At) })
	return items
}

// Open prepares an item's confirmation.
func (q *Queue) Open(id string) (*Confirmation, error) {
	e, _ := findEntry(q.entries(), id)
	if e.Prepare == nil {
		return nil, ErrGone
	}
	r, err := e.Prepare()
	if err != nil {
		return nil, err
	}
	return q.ask(r), nil
}

const maxNote = 500 // characters

// Deny refuses items, with a note for the agents that asked. It tries them all.
func (q *Queue) Deny(ids []string, note string) (err error) {
	note = handoff.Masked(strings.ToValidUTF8(strings.TrimSpace(note), "?"), q.secrets())
	if len([]rune(note)) > maxNote {
		return fmt.Errorf("a note is at most %d characters", maxNote)
	}
	all := q.entries()
	for _, id := range ids {
		switch e, waits := findEntry(all, id); {
		case !waits:
			err = errors.Join(err, ErrGone)
		case e.Deny == nil:
			err = errors.Join(err, errors.New("that cannot be denied; open it to deal with it"))
		default:
			action := Action{Name: "deny", Detail: string(e.Kind), Agent: e.Agent, IDs: e.IDs, Restricts: true}
			err = errors.Join(err, q.change(action, func() error { return e.Deny(note) }))
		}
	}
	return err
}
