package facade

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
)

// approval is a call that policy does not allow, and the operator's answer to it.
type approval struct {
	ID        string              `json:"id"`
	Key       string              `json:"key"` // digest of the exact call
	Agent     string              `json:"agent"`
	Scope     string              `json:"scope"`
	Subject   string              `json:"subject"`
	Tool      string              `json:"tool"`
	Args      jsontext.Value      `json:"args"`
	Needs     []policy.Capability `json:"needs"`
	Summary   string              `json:"summary"`
	Facts     []Fact              `json:"facts"`
	Described bool                `json:"described,omitzero"`
	IDs       IDs                 `json:"ids"`
	State     approvalState       `json:"state"`
	Note      string              `json:"note"`
	Asked     time.Time           `json:"asked"`
	Expires   time.Time           `json:"expires"`
}

type approvalState string

const (
	pending  approvalState = "pending"
	approved approvalState = "approved"
	denied   approvalState = "denied"
	used     approvalState = "used"
)

const (
	requestLife  = 24 * time.Hour // of an approval that nobody has answered
	decisionLife = time.Hour      // of a yes or no

	// These keep a flood from burying the queue.
	maxPendingPerAgent = 5
	maxPending         = 20
)

var (
	errNeedsApproval = tools.Fail(tools.ApprovalRequired,
		"the call waits for the operator in the console; once list_activity shows it approved, repeat it with exactly the same arguments")
	errDenied        = tools.Fail(tools.Denied, "the operator denied this call; list_activity has their note")
	errManyApprovals = tools.Fail(tools.OverBudget, "too many calls already wait for approval; wait for the operator to answer them")
)

// Digest names a sequence of strings without ambiguity.
func Digest(parts ...string) string {
	sum := sha256.Sum256(tools.Encode(parts))
	return hex.EncodeToString(sum[:])
}

// approvals applies the policy to calls, and keeps those that wait for the operator.
// Change it only while holding the authority lock.
type approvals struct {
	*core
	rules *Rules
	table state.Table[approval]
	// unreviewed counts the starts since the last release.
	unreviewed state.Table[int64]
}

func (s *approvals) unreviewedLeft() int64 {
	count, _ := s.unreviewed.Get(onlyRow)
	return max(s.rules.Policy().Limits.UnreviewedExperiments-count, 0)
}

func (s *approvals) resetUnreviewed() state.Change { return s.unreviewed.Delete(onlyRow) }

// authorize returns the changes that let a call go ahead, such as spending its approval.
// If the call needs an approval and has none, it asks the operator for one.
func (s *approvals) authorize(c *Call, t Terms, granted []policy.Capability) (changes []state.Change, err error) {
	lacking := s.rules.Policy().Preset.Lacking(t.Needs, granted)
	if t.Starts {
		if s.unreviewedLeft() == 0 {
			lacking = append(lacking, policy.Unreviewed)
		}
		count, _ := s.unreviewed.Get(onlyRow)
		changes = append(changes, s.unreviewed.Put(onlyRow, count+1))
	} else if len(lacking) == 0 {
		return nil, nil
	}
	args := tools.Encode(c.args)
	key := Digest(t.Scope, c.Agent, c.handler.Name, string(args), t.Version)
	a, found := s.find(key, lacking)
	switch {
	case len(lacking) == 0 && (!found || a.State == pending):
		return append(changes, s.drop(func(a approval) bool { return a.Key == key && a.State == pending })...), nil
	case !found:
		a = approval{
			ID: state.NewID("apr"), Key: key, Agent: c.Agent, Scope: t.Scope, Subject: t.Subject, Tool: c.handler.Name, Args: args,
			Needs: lacking, Summary: t.Summary, Facts: t.Facts, Described: t.Described, IDs: c.IDs, State: pending, Asked: s.Now(), Expires: s.Now().Add(requestLife),
		}
		if err := s.add(a, c.proven); err != nil {
			return nil, err
		}
		c.recordKey = a.ID
	}
	c.IDs.Approval, c.record.Approved = a.ID, a.State == approved
	switch a.State {
	case denied:
		return nil, errDenied
	case pending:
		if c.forwarded != nil {
			return nil, errNeedsApprovalHere
		}
		return nil, errNeedsApproval
	}
	a.State = used
	return append(changes, s.table.Put(a.ID, a)), nil
}

// find returns the call's approval that is neither used nor expired. One that does not cover all that is lacking counts only as a denial.
func (s *approvals) find(key string, lacking []policy.Capability) (approval, bool) {
	for a := range s.table.Newest() {
		if a.Key != key || a.State == used || s.expired(a) {
			continue
		}
		if a.State == denied || !slices.ContainsFunc(lacking, func(c policy.Capability) bool { return !slices.Contains(a.Needs, c) }) {
			return a, true
		}
	}
	return approval{}, false
}

func (s *approvals) expired(a approval) bool { return !s.Now().Before(a.Expires) }

// add queues a, in place of any earlier request for the same call, and drops the approvals that have expired.
func (s *approvals) add(a approval, proven bool) error {
	if s.log.Health() != nil {
		return errNoAudit
	}
	obsolete := func(other approval) bool { return s.expired(other) || other.Key == a.Key && other.State != used }
	var all, mine int
	for other := range s.table.All() {
		if other.State == pending && !obsolete(other) {
			if all++; other.Agent == a.Agent {
				mine++
			}
		}
	}
	if !proven {
		all += maxPendingPerAgent // a flood can change names, so the last places are for those who prove theirs
	}
	if all >= maxPending || mine >= maxPendingPerAgent {
		return errManyApprovals
	}
	defer s.changes.Send()
	return s.db.Commit(append(s.drop(obsolete), s.table.Put(a.ID, a))...)
}

// drop returns the changes that delete the matching approvals.
func (s *approvals) drop(match func(approval) bool) (changes []state.Change) {
	for a := range s.table.All() {
		if match(a) {
			changes = append(changes, s.table.Delete(a.ID))
		}
	}
	return changes
}

// answer stores the operator's yes or no.
func (s *approvals) answer(id string, answer approvalState, note string) error {
	a, _ := s.table.Get(id)
	if a.State != pending || s.expired(a) {
		return ErrGone
	}
	a.State, a.Note, a.Expires = answer, note, s.Now().Add(decisionLife)
	changes := []state.Change{s.table.Put(id, a)}
	if answer == approved && slices.Contains(a.Needs, policy.Unreviewed) {
		changes = append(changes, s.resetUnreviewed())
	}
	return s.db.Commit(changes...)
}

func (s *approvals) entries(agents *Agents) (entries []Entry) {
	for a := range s.table.All() {
		if a.State == pending && !s.expired(a) {
			a.IDs.Approval = a.ID
			entries = append(entries, Entry{
				Item: Item{ID: a.ID, Kind: ApprovalItem, Agent: a.Agent, Title: cmp.Or(a.Summary, a.Tool), At: a.Asked}, IDs: a.IDs,
				Prepare: func() (*Request, error) { return s.request(a, agents), nil },
				Deny:    func(note string) error { return s.answer(a.ID, denied, note) },
			})
		}
	}
	return entries
}

func (s *approvals) request(a approval, agents *Agents) *Request {
	requester := agents.named(a.Agent)
	facts := []Fact{{"Agent", requester.String()}}
	for _, need := range a.Needs {
		facts = append(facts, Fact{"Asks to", need.Doc()})
	}
	prompt := Prompt{
		Verb: "approve", Done: "approved: " + a.Agent + " may make this call once, within an hour", Title: "Approve this call, once",
		Facts: append(facts, a.Facts...),
	}
	if arguments := a.Args.Clone(); a.Described {
		prompt.Facts = slices.Insert(prompt.Facts, 1, Fact{"Call", a.Summary})
	} else {
		_ = arguments.Indent(jsontext.WithIndent("  ")) // it is valid JSON
		prompt.Text = textOf(a.Tool + " " + string(arguments) + "\n")
	}
	return &Request{
		Prompt: prompt,
		Action: Action{Name: "approve", Detail: a.Tool, Agent: a.Agent, IDs: a.IDs},
		Commit: func() error {
			if err := agents.checkUnchanged(requester); err != nil {
				return err
			}
			if !requester.paired() && s.rules.Policy().Pairing == policy.PairingAlways {
				return errors.New("the policy now refuses unpaired agents")
			}
			return s.answer(a.ID, approved, "")
		},
	}
}
