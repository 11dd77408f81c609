package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/server/introspect"
	"glados-agent/keys"
)

// Deployment is a Store that many users share.
type Deployment interface {
	Store
	// User returns the GLADOS user with that GitHub account, or glados.ErrNotFound.
	User(ctx context.Context, githubID string) (glados.User, error)
	// PermitFile checks, and changes nothing, that the user uploaded the file.
	PermitFile(ctx context.Context, user glados.User, fileID string) error
}

// Config holds Remote's dependencies.
type Config struct {
	Store  Deployment
	Tokens *introspect.Checker
	Roles  []string // the GLADOS roles that are let in
	Log    *remote.Log
	Logger *slog.Logger
}

// Remote serves a GLADOS deployment. Every request passes token, user, role,
// ownership and audit before it acts. Once draining is done, no request waits for an experiment.
func Remote(draining context.Context, c Config) http.Handler {
	return &handler{store: c.Store, gate: guard{c}, draining: draining}
}

type guard struct{ Config }

func (g guard) identify(ctx context.Context, c *call) (err error) {
	check := g.Tokens.Recent
	if c.route.mutates {
		check = g.Tokens.Fresh
	}
	sender, _, _ := net.SplitHostPort(c.r.RemoteAddr)
	if c.githubID, err = check(introspect.WithSender(ctx, sender), c.token); err != nil {
		return err
	}
	err = g.lookUp(ctx, c, func(ctx context.Context) (err error) {
		c.user, err = g.Store.User(ctx, c.githubID)
		return err
	})
	switch {
	case errors.Is(err, glados.ErrNotFound):
		return explained{glados.ErrDenied, "this GitHub account is no GLADOS user yet; sign in to the web app once"}
	case err == nil && !slices.Contains(g.Roles, c.user.Role):
		return explained{glados.ErrDenied, "this server is for the GLADOS roles " + strings.Join(g.Roles, ", ")}
	}
	return err
}

// admit checks a mutation's ownership and commits its intent. A read needs
// neither: the store shows a user only their own, and its record may be written later.
func (g guard) admit(ctx context.Context, c *call) error {
	if !c.route.mutates {
		return nil
	}
	if err := g.lookUp(ctx, c, func(ctx context.Context) error { return g.permit(ctx, c) }); err != nil {
		return err
	}
	if err := checkRunnable(c); err != nil {
		return err
	}
	ctx, cancel := c.admission(ctx)
	defer cancel()
	c.event = remote.NewEventID()
	return degraded(g.Log.Commit(ctx, recordOf(c, remote.Pending)))
}

func (g guard) permit(ctx context.Context, c *call) error {
	switch {
	case c.program != nil:
		return nil
	case c.manifest != nil:
		return g.Store.PermitFile(ctx, c.user, c.fileID)
	}
	return g.Store.Permit(ctx, c.user, c.experiment, true)
}

// checkRunnable refuses a submission that GLADOS's runner would reject or get wrong.
func checkRunnable(c *call) error {
	if c.manifest == nil {
		return nil
	}
	if c.user.Email == "" {
		return explained{glados.ErrDenied, "GLADOS's runner rejects the experiments of a user who has no email address"}
	}
	if err := c.manifest.CheckGLADOS(); err != nil {
		return invalid(err.Error())
	}
	return nil
}

// lookUp runs a check against the database. The audit log lies in the same
// one, so for a mutation a failure means degraded mode, and is reported as quickly.
func (g guard) lookUp(ctx context.Context, c *call, check func(context.Context) error) error {
	if !c.route.mutates {
		return check(ctx)
	}
	began := time.Now()
	ctx, cancel := c.admission(ctx)
	defer cancel()
	err := check(ctx)
	if errors.Is(err, glados.ErrUnavailable) {
		return degraded(g.Log.Fail(began, err))
	}
	return err
}

// admission gives a deadline to a database step that precedes a mutation. All such steps share one timeout.
func (c *call) admission(ctx context.Context) (context.Context, context.CancelFunc) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), remote.WriteTimeout-c.waited)
	return ctx, func() {
		cancel()
		c.waited += time.Since(began)
	}
}

func degraded(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", glados.ErrDegraded, err)
}

func (g guard) record(c *call, err error) {
	r := recordOf(c, remote.Success)
	if err != nil {
		r.Result, r.Error = remote.Failure, string(problemOf(err))
	}
	if problem := problemOf(err); (problem == glados.ErrUnavailable || problem == glados.ErrUnknown) && c.r.Context().Err() == nil {
		g.Logger.Error("a request failed", "action", r.Action, "user", r.UserID, "cause", err)
	}
	switch {
	case c.acted && c.route.mutates:
		g.Log.CommitOrQueue(r)
	case err == nil && c.route.action == remote.ActionHead: // the exchange wrote its own
	default:
		g.Log.Note(r)
	}
}

// recordOf takes from the call only what has the form of an id or a name,
// since a caller can put anything, a token included, in any field.
func recordOf(c *call, result remote.Result) remote.Record {
	r := remote.Record{EventID: c.event, UserID: c.user.ID, Action: c.route.action, Result: result}
	if agent := c.r.Header.Get(glados.HeaderAgent); keys.CheckCallerName(agent) == nil && agent != c.token {
		r.Agent = agent
	}
	if glados.IsID(c.experiment) {
		r.ExperimentID = c.experiment
	}
	if glados.IsID(c.fileID) {
		r.FileID = c.fileID
	}
	if c.user.ID == "" {
		r.GitHubID = c.githubID
	}
	return r
}

func (g guard) exchangeHead(ctx context.Context, c *call) (glados.Head, error) {
	sent := c.body.Head
	held, err := g.Log.ExchangeHead(ctx, c.user.ID, remote.Head{Log: sent.Log, Seq: int64(sent.Seq), MAC: sent.MAC})
	return glados.Head{Log: held.Log, Seq: uint64(held.Seq), MAC: held.MAC}, degraded(err)
}

func (g guard) health() glados.Health {
	health := glados.Health{Protocol: protocol, RemoteAudit: true, Degraded: g.Log.Degraded()}
	if health.Degraded && g.Log.LacksMajority() {
		health.Cause = remote.NoMajority
	}
	return health
}
