package facade

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
)

// approval is a call that policy does not allow, and the operator's answer to it.
type approval struct {
	ID      string              `json:"id"`
	Key     string              `json:"key"` // digest of the exact call
	Agent   string              `json:"agent"`
	Scope   string              `json:"scope"`
	Tool    string              `json:"tool"`
	Args    tools.Args          `json:"args"`
	Needs   []policy.Capability `json:"needs"`
	Trials  int64               `json:"trials"`
	State   approvalState       `json:"state"`
	Note    string              `json:"note"`
	Asked   time.Time           `json:"asked"`
	Expires time.Time           `json:"expires"`
}

type approvalState string

const (
	waiting  approvalState = "pending"
	approved approvalState = "approved"
	refused  approvalState = "denied"
	used     approvalState = "used"
)

const (
	day = 24 * time.Hour

	requestLife  = day       // of an approval that nobody has answered
	decisionLife = time.Hour // of a yes or no

	// These keep a flood from burying the queue.
	maxWaitingPerAgent = 5
	maxWaiting         = 20
)

var (
	errNeedsApproval = tools.Fail(tools.ApprovalRequired,
		"the call waits for the operator in the console; once list_activity shows it approved, repeat it with exactly the same arguments")
	errRefused      = tools.Fail(tools.Denied, "the operator denied this call; list_activity has their note")
	errManyApproval = tools.Fail(tools.OverBudget, "too many calls already wait for approval; wait for the operator to answer them")
	errApprovalBusy = tools.Fail(tools.OutcomeUnknown, "the same approved call is under way; repeat it shortly")
)

// digest names a sequence of strings without ambiguity.
func digest(parts ...string) string {
	sum := sha256.Sum256(tools.Encode(parts))
	return hex.EncodeToString(sum[:])
}

// authorize applies the policy to a plan. For a call that the operator has
// approved it returns the change that spends the approval; otherwise it asks for one.
func (b *Broker) authorize(c *call, p *plan) (spend []state.Change, err error) {
	now := b.now()
	lacking := b.policy().Preset.Lacking(p.needs, b.live.grant(c.agent.Name).Held(now))
	if len(lacking) == 0 {
		return nil, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := digest(c.backend.scope, c.agent.Name, c.tool.Name, string(tools.Encode(c.args)), p.subject)
	a, found := b.openApproval(key, now)
	if !found {
		a = approval{
			ID: state.NewID("apr"), Key: key, Agent: c.agent.Name, Scope: c.backend.scope, Tool: c.tool.Name, Args: c.args,
			Needs: lacking, Trials: p.trials, State: waiting, Asked: now, Expires: now.Add(requestLife),
		}
		if err := b.askApproval(a); err != nil {
			return nil, err
		}
	}
	c.record.ApprovalID = a.ID
	switch a.State {
	case refused:
		return nil, errRefused
	case approved:
		// The claim stops a concurrent twin until the spending is committed, or the call has failed without it.
		if !b.live.claim(a.ID) {
			return nil, errApprovalBusy
		}
		p.cleanup = append(p.cleanup, func() { b.live.unclaim(a.ID) })
		a.State, c.record.Approved = used, true
		return []state.Change{b.approvals.Put(a.ID, a)}, nil
	}
	return nil, errNeedsApproval
}

// openApproval finds the approval of a call that is neither used nor expired.
func (b *Broker) openApproval(key string, now time.Time) (approval, bool) {
	for a := range b.approvals.Newest() {
		if a.Key == key && a.State != used && now.Before(a.Expires) {
			return a, true
		}
	}
	return approval{}, false
}

// askApproval queues a, and drops the approvals that have expired.
func (b *Broker) askApproval(a approval) error {
	if err := b.log.Health(); err != nil {
		return errNoAudit
	}
	changes := []state.Change{b.approvals.Put(a.ID, a)}
	var all, mine int
	for other := range b.approvals.All() {
		switch {
		case !a.Asked.Before(other.Expires):
			changes = append(changes, b.approvals.Delete(other.ID))
		case other.State == waiting:
			all++
			if other.Agent == a.Agent {
				mine++
			}
		}
	}
	if all >= maxWaiting || mine >= maxWaitingPerAgent {
		return errManyApproval
	}
	defer b.changed()
	return b.db.Commit(changes...)
}

// answerApproval stores the operator's yes or no.
func (b *Broker) answerApproval(id string, answer approvalState, note string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	a, ok := b.waitingApproval(id)
	if !ok {
		return ErrGone
	}
	a.State, a.Note, a.Expires = answer, note, b.now().Add(decisionLife)
	return b.db.Commit(b.approvals.Put(id, a))
}

func (b *Broker) waitingApproval(id string) (approval, bool) {
	a, ok := b.approvals.Get(id)
	return a, ok && a.State == waiting && b.now().Before(a.Expires)
}
