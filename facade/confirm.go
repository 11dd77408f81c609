package facade

import (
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
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// Prompt is what the operator is shown beside a token.
type Prompt struct {
	// Verb completes "Type XXXX-XXXX to …".
	Verb string
	// Done says what has happened, once it has.
	Done     string
	Title    string
	Facts    []Fact
	Warnings []view.Warning
	// Text is what is being confirmed: exactly what the agent will get, or the exact call. It may be nil.
	Text *io.SectionReader
	// Detail, if not nil, is what was prepared. The console draws the types that it knows, and the gate closes it.
	Detail io.Closer
}

// VerbRelease is the Verb of a release, whose Text may be of any size.
const VerbRelease = "release"

func textOf(s string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(s), 0, int64(len(s)))
}

// Request is something that happens only if the operator types its token.
type Request struct {
	Prompt
	Action Action
	// Commit checks again all that may have changed since the prompt was made, and acts. It runs as in Host.Change.
	Commit func() error

	code string // if set, it stands in for a random token
}

// Confirmation is the one path by which the operator grants anything. Show all of it, then Close it.
type Confirmation struct {
	Prompt
	Consent
}

// Consent is the token of one confirmation.
type Consent interface {
	// Token is what the operator must type. It is empty for a pairing, whose code the pair command shows.
	Token() string
	// Left is how long the token is still good for.
	Left() time.Duration
	// Renew draws a new token, good for the full time.
	Renew()
	// Confirm acts if typed is the token. It can be tried again after handoff.ErrMismatch,
	// and with a new Token after handoff.ErrReplaced and handoff.ErrExpired.
	Confirm(typed string, a Attention) error
	// Close withdraws the token, and frees what was prepared.
	Close()
}

// Attention is how the operator reviewed what they confirmed.
type Attention struct {
	Took time.Duration
	// Shown is the share of Text, from 0 to 1, that has been on screen.
	Shown float64
}

type consent struct {
	*handoff.Consent
	core    *core
	request *Request

	mu sync.Mutex // Close waits for a Confirm under way
}

func (c *core) ask(r *Request) *Confirmation {
	token := handoff.NewConsent(c.Now)
	if r.code != "" {
		token = handoff.ConsentTo(r.code, c.Now)
	}
	return &Confirmation{r.Prompt, &consent{Consent: token, core: c, request: r}}
}

func (c *consent) Confirm(typed string, a Attention) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.request.Action.record()
	if err := c.Redeem(typed); err != nil {
		r.Approved, r.Result, r.Error, r.Detail = false, audit.Failure, string(tools.Denied), err.Error()
		c.core.log.Note(r)
		return err
	}
	r.ReviewMillis, r.ShownPercent = max(a.Took.Milliseconds(), 1), int(100*min(max(a.Shown, 0), 1))
	return c.core.auditedAs(r, false, func() error { return c.core.exclusively(c.request.Commit) })
}

func (c *consent) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Withdraw()
	if prepared := c.request.Detail; prepared != nil {
		c.request.Detail = nil
		_ = prepared.Close() // what is left is sealed, and goes at the next start
	}
}
