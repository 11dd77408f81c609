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
	ID       string              `json:"id"`
	Key      string              `json:"key"` // digest of the exact call
	Agent    string              `json:"agent"`
	Scope    string              `json:"scope"`
	Tool     string              `json:"tool"`
	Args     tools.Args          `json:"args"`
	Revision string              `json:"revision"` // of the bundle that Args names
	Needs    []policy.Capability `json:"needs"`
	Trials   int64               `json:"trials"`
	State    approvalState       `json:"state"`
	Note     string              `json:"note"`
	Asked    time.Time           `json:"asked"`
	Expires  time.Time           `json:"expires"`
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
)

// digest names a sequence of strings without ambiguity.
func digest(parts ...string) string {
	sum := sha256.Sum256(tools.Encode(parts))
	return hex.EncodeToString(sum[:])
}

// authorize applies the policy to a plan. For a call that the operator has
// approved it returns the change that spends the approval; otherwise it asks for one.
// The caller holds b.mu.
func (b *Broker) authorize(c *call, p *plan) (spend []state.Change, err error) {
	now := b.now()
	lacking := b.policy().Preset.Lacking(p.needs, b.live.grant(c.agent.Name).Held(now))
	if len(lacking) == 0 {
		return nil, nil
	}
	key := digest(c.backend.scope, c.agent.Name, c.tool.Name, string(tools.Encode(c.args)), p.revision)
	a, found := b.openApproval(key, now)
	if !found {
		a = approval{
			ID: state.NewID("apr"), Key: key, Agent: c.agent.Name, Scope: c.backend.scope, Tool: c.tool.Name, Args: c.args, Revision: p.revision,
			Needs: lacking, Trials: p.trials, State: waiting, Asked: now, Expires: now.Add(requestLife),
		}
		if err := b.askApproval(a, c.proven()); err != nil {
			return nil, err
		}
		c.queued = true
	}
	c.record.ApprovalID, c.record.Approved = a.ID, a.State == approved
	switch a.State {
	case refused:
		return nil, errRefused
	case approved:
		a.State = used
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

// askApproval queues a, and drops the approvals that are no longer current.
func (b *Broker) askApproval(a approval, proven bool) error {
	if err := b.log.Health(); err != nil {
		return errNoAudit
	}
	changes := []state.Change{b.approvals.Put(a.ID, a)}
	var all, mine int
	for other := range b.approvals.All() {
		switch {
		case !b.current(other):
			changes = append(changes, b.approvals.Delete(other.ID))
		case other.State == waiting:
			all++
			if other.Agent == a.Agent {
				mine++
			}
		}
	}
	if !proven {
		all += maxWaitingPerAgent // a flood can change names, so the last places are for those who prove theirs
	}
	if all >= maxWaiting || mine >= maxWaitingPerAgent {
		return errManyApproval
	}
	defer b.changed()
	return b.db.Commit(changes...)
}

// answerApproval stores the operator's yes or no. The caller holds b.mu.
func (b *Broker) answerApproval(id string, answer approvalState, note string) error {
	a, ok := b.waitingApproval(id)
	if !ok {
		return ErrGone
	}
	a.State, a.Note, a.Expires = answer, note, b.now().Add(decisionLife)
	return b.db.Commit(b.approvals.Put(id, a))
}

func (b *Broker) waitingApproval(id string) (approval, bool) {
	a, ok := b.approvals.Get(id)
	return a, ok && b.waits(a)
}

func (b *Broker) waits(a approval) bool { return a.State == waiting && b.current(a) }

// current reports whether an approval has neither expired nor been overtaken by a restaging, after which the same call is another.
func (b *Broker) current(a approval) bool {
	bu, _ := b.bundles.Get(a.Args.BundleID)
	return b.now().Before(a.Expires) && (a.Revision == "" || a.Revision == revisionOf(bu))
}
