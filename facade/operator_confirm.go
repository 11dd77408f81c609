package facade

import (
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
)

// Fact is one labelled line of context.
type Fact struct{ Label, Value string }

// Confirmation is the one path by which the operator grants anything: a
// release, an approval, a pairing, a bundle or a repair. Show all of it, then Close it.
type Confirmation struct {
	// Verb completes the prompt "Type XXXX-XXXX to …".
	Verb string
	// Done says what has happened, once it has.
	Done     string
	Title    string
	Facts    []Fact
	Warnings []view.Warning
	// Text is what is being confirmed: exactly what the agent will get, or the exact call. It may be empty.
	Text *io.SectionReader
	// Bundle is set for a staging.
	Bundle *Staging

	o       Operator
	consent *handoff.Consent
	deed    deed
	// commit checks the requester, the policy and expiry again, and acts.
	commit  func() error
	release func()

	mu sync.Mutex // Close waits for a Confirm under way
}

// VerbRelease is the Verb of a release, whose Text may be of any size.
const VerbRelease = "release"

// Attention is how the operator reviewed what they confirmed.
type Attention struct {
	Took time.Duration
	// Shown is the share of Text, from 0 to 1, that has been on screen.
	Shown float64
}

// Errors of Confirm after which the confirmation is still open, with a new Token for the last two.
var (
	ErrMismatch = handoff.ErrMismatch
	ErrReplaced = handoff.ErrReplaced
	ErrExpired  = handoff.ErrExpired
)

func (o Operator) confirmation(c *Confirmation, text string) *Confirmation {
	c.o = o
	if c.consent == nil {
		c.consent = handoff.NewConsent(o.b.now)
	}
	if c.Text == nil {
		c.Text = io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
	}
	return c
}

// Token is what the operator must type. It is empty for a pairing, whose code is shown by the pair command.
func (c *Confirmation) Token() string { return c.consent.Token() }

// Left is how long the token is still good for.
func (c *Confirmation) Left() time.Duration { return c.consent.Left() }

// Renew draws a new token, good for the full time.
func (c *Confirmation) Renew() { c.consent.Renew() }

// Confirm acts if typed is the token. After any error but the three above, the confirmation is spent.
func (c *Confirmation) Confirm(typed string, a Attention) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.o.b
	if err := c.consent.Redeem(typed); err != nil {
		r := c.deed.record(audit.Record{Agent: operatorName, Result: audit.Failure, Error: string(tools.Denied)})
		r.Detail = err.Error()
		b.refusals.note(r)
		return err
	}
	return b.act(audit.Record{
		Agent: operatorName, Approved: true, ReviewMillis: max(a.Took.Milliseconds(), 1), ShownPercent: int(100 * min(max(a.Shown, 0), 1)),
	}, c.deed, c.commit)
}

// Close withdraws the token, and frees what was prepared.
func (c *Confirmation) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.consent.Withdraw()
	if c.release != nil {
		c.release()
		c.release = nil
	}
}

var errChanged = errors.New("the agent was paired, revoked or given a bearer since this was opened; open it again")

// checkUnchanged holds a requester, as the operator was shown it, against the state now. The caller holds b.mu.
func (b *Broker) checkUnchanged(shown agent) error {
	if !b.agentNamed(shown.Name).same(shown) {
		return errChanged
	}
	return nil
}

// Open prepares the confirmation of an approval, pairing, bundle or repair in the queue.
func (o Operator) Open(id string) (*Confirmation, error) {
	if a, ok := o.b.waitingApproval(id); ok {
		return o.confirmApproval(a), nil
	}
	if p, ok := o.b.live.proposal(id); ok {
		return o.confirmProposal(p)
	}
	if id == repairID {
		return o.confirmRepair(o.b.damage())
	}
	return nil, ErrGone
}

func (o Operator) confirmRepair(damage error) (*Confirmation, error) {
	if damage == nil {
		return nil, ErrGone
	}
	return o.confirmation(&Confirmation{
		Verb: "repair", Done: "repaired; check the policy (P), and pair your agents again", Title: "Stored state was changed outside glados-agent",
		Facts: []Fact{{"Found", damage.Error()}}, deed: deed{action: "repair_state"}, commit: o.b.repair,
	}, repairText), nil
}

const repairText = `Agents are refused until you repair it, or quit and restore a backup.

A repair keeps your bundles, experiments and artifacts, and takes
back whatever the change could have gained:

  - every release, pairing, bearer and approval is revoked
  - you are logged out
  - the policy becomes controlled, with pairing: always, and no
    limit above its default

Look over the Bundles tab afterwards: one that you had removed may be back.
`
