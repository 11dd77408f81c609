package glados

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/keys"
	"glados-agent/keys/trust"
)

// ErrUnknownCA is wrapped beside ErrUnavailable when no trusted authority signed the server's certificate.
var ErrUnknownCA = trust.ErrUnknownCA

// Config names a server and the login to it.
type Config struct {
	URL string
	CA  []byte // PEM, trusted beside the system's roots; optional
	// Proxy is the URL of the only proxy that may be used; optional.
	Proxy string
	// Health is what the server last reported. It gives the Traits until Client.Health is called.
	Health Health
	// Token is asked before each request. Its error is wrapped beside ErrUnavailable.
	Token func(context.Context) (keys.Secret, error)
}

// Client speaks to one server, and is safe for concurrent use. Each method
// makes one request (I-1) and returns only what it has checked (I-3). Its
// errors wrap a Problem, and hold neither the server's words nor the token.
type Client struct {
	base  string
	token func(context.Context) (keys.Secret, error)
	// Requests go straight to a RoundTripper, which follows no redirect.
	pooled http.RoundTripper
	// fresh opens a connection for each request. None can then be stale, and
	// net/http, which replays only on a reused connection, never sends one twice.
	fresh    http.RoundTripper
	patience time.Duration
	health   atomic.Pointer[Health]
}

// New returns a client of an https server. It follows no redirect.
func New(c Config) (*Client, error) {
	base, err := trust.BaseURL(c.URL)
	if err != nil {
		return nil, err
	}
	pooled, err := trust.TransportVia(c.Proxy, c.CA)
	if err != nil {
		return nil, err
	}
	fresh := pooled.Clone()
	fresh.DisableKeepAlives = true
	client := &Client{base: base, token: c.Token, pooled: pooled, fresh: fresh, patience: patience}
	client.health.Store(&c.Health)
	return client, nil
}

// Traits follow the health that the server last reported.
func (c *Client) Traits() Traits { return c.health.Load().Traits() }

type agentKey struct{}

// WithAgent names the agent that the requests made with the context are for.
func WithAgent(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, agentKey{}, name)
}

// Health asks what the server can do. It sends no token, and is zero for stock GLADOS.
func (c *Client) Health(ctx context.Context) (Health, error) {
	var health Health
	err := c.ask(ctx, &call{route: RouteHealth}, &health)
	switch {
	case errors.Is(err, ErrUnsupported):
		health = Health{}
	case err != nil:
		return Health{}, err
	case health.Stock():
		return Health{}, because(ErrUnavailable, errUnreadable)
	}
	health.Cause = ""
	c.health.Store(&health)
	return health, nil
}

// User asks whose token this is. Email is empty if GitHub has no public one.
func (c *Client) User(ctx context.Context) (User, error) {
	// Stock GLADOS answers a user's very first call with the result of inserting them.
	for range 2 {
		var reply struct {
			ID       jsontext.Value `json:"_id"`
			Name     jsontext.Value `json:"name"`
			Email    jsontext.Value `json:"email"`
			Role     jsontext.Value `json:"role"`
			Inserted jsontext.Value `json:"insertedId"`
		}
		request := &call{route: RouteTokenAuth}
		if err := c.ask(ctx, request, &reply); err != nil {
			return User{}, err
		}
		field := func(value jsontext.Value) string {
			s, _ := text(value, maxName, request.token)
			return s
		}
		if id := field(reply.ID); IsID(id) {
			return User{ID: id, Name: field(reply.Name), Email: field(reply.Email), Role: field(reply.Role)}, nil
		}
		if reply.Inserted == nil {
			break
		}
	}
	return User{}, ErrUnverified
}

// Start has the experiment run. Stock GLADOS says yes to any id, and may run one again.
func (c *Client) Start(ctx context.Context, id string) error {
	if !IsID(id) {
		return errBadID
	}
	var reply struct {
		Response *struct{} `json:"response"`
	}
	if err := c.ask(ctx, &call{route: RouteStart + id, fields: Request{ID: id}, once: true}, &reply); err != nil {
		return err
	}
	if reply.Response == nil {
		return because(ErrUnknown, errUnreadable)
	}
	return nil
}

// List returns the experiments with exactly that title, or all for AllTitles.
func (c *Client) List(ctx context.Context, title string) ([]Experiment, error) {
	return c.query(ctx, Request{Title: title})
}

// Get returns one experiment. Our own handler first waits up to wait for its end; stock GLADOS answers at once.
func (c *Client) Get(ctx context.Context, id string, wait time.Duration) (Experiment, error) {
	if !IsID(id) {
		return Experiment{}, errBadID
	}
	// Stock's status route would be smaller, but it loses experiments that were ever shared.
	seconds := int((max(wait, 0) + time.Second - 1) / time.Second)
	rows, err := c.query(ctx, Request{Title: AllTitles, EID: id, WaitSeconds: seconds})
	if err != nil {
		return Experiment{}, err
	}
	if len(rows) == 0 {
		return Experiment{}, ErrNotFound
	}
	return rows[0], nil
}

func (c *Client) query(ctx context.Context, fields Request) ([]Experiment, error) {
	request := &call{route: RouteQuery, fields: fields}
	reply := struct {
		Success *bool   `json:"success"`
		Matches listing `json:"matches"`
	}{Matches: listing{request: request}}
	err := c.ask(ctx, request, &reply)
	switch {
	case err != nil:
		return nil, err
	case reply.Success != nil && !*reply.Success:
		return nil, ErrUnverified
	case reply.Success == nil || reply.Matches.rows == nil:
		return nil, because(ErrUnavailable, errUnreadable)
	}
	return reply.Matches.rows, nil
}

// Update renames or retags the experiment. Like Cancel and Delete, it is ErrUnsupported on stock GLADOS.
func (c *Client) Update(ctx context.Context, id string, change Change) error {
	return c.change(ctx, RouteUpdate, Request{ExpID: id, Change: change})
}

// Cancel stops the experiment.
func (c *Client) Cancel(ctx context.Context, id string) error {
	return c.change(ctx, RouteCancel, Request{ExpID: id})
}

// Delete removes the experiment and its outputs.
func (c *Client) Delete(ctx context.Context, id string) error {
	return c.change(ctx, RouteDelete, Request{ExpID: id})
}

func (c *Client) change(ctx context.Context, route string, fields Request) error {
	if !IsID(fields.ExpID) {
		return errBadID
	}
	_, err := c.succeed(ctx, &call{route: route, fields: fields, once: true})
	return err
}

// SendHead gives the server the end of the audit log, and returns the furthest one that it held before.
func (c *Client) SendHead(ctx context.Context, head Head) (previous Head, err error) {
	reply, err := c.succeed(ctx, &call{route: RouteHead, fields: Request{Head: head}})
	return reply.Head, err
}

// outcome is the part of a Reply that tells of a change.
type outcome struct {
	Success bool   `json:"success"`
	ExpID   string `json:"expId"`
	Head    Head   `json:"head"`
}

// succeed makes a request whose reply must say that it succeeded.
func (c *Client) succeed(ctx context.Context, request *call) (outcome, error) {
	var reply outcome
	if err := c.ask(ctx, request, &reply); err != nil {
		return outcome{}, err
	}
	if !reply.Success {
		return outcome{}, request.inDoubt(errUnreadable)
	}
	return reply, nil
}

// ask makes the request, and decodes its JSON reply into the struct that reply points to.
func (c *Client) ask(ctx context.Context, request *call, reply any) error {
	answer, err := c.send(ctx, request)
	if errors.Is(err, ErrDegraded) {
		health := *c.health.Load()
		health.Degraded = true
		c.health.Store(&health)
	}
	if err != nil {
		return err
	}
	// One badly encoded name must not cost the whole listing: text refuses it later.
	if json.Unmarshal(answer.json, reply, jsontext.AllowInvalidUTF8(true)) != nil {
		return request.inDoubt(errUnreadable)
	}
	return nil
}

// because gives a Problem its cause, which must be in our own words.
func because(p Problem, cause error) error { return fmt.Errorf("%w: %w", p, cause) }
