package server

import (
	"context"
	"net/http"
	"path"
	"strings"

	"glados-agent/internal/glados"
	"glados-agent/internal/panics"
)

// protocol is the version of what this handler adds to stock GLADOS.
const protocol = 1

// gate decides who is calling, whether they may, and what is written down.
type gate interface {
	// identify sets c.user.
	identify(ctx context.Context, c *call) error
	// admit is the last step before the act.
	admit(ctx context.Context, c *call) error
	// record is told of every call's end, refused or not.
	record(c *call, err error)
	// exchangeHead stores c's head, and returns the furthest one held before.
	exchangeHead(ctx context.Context, c *call) (glados.Head, error)
	health() glados.Health
}

type handler struct {
	store Store
	gate  gate
	// draining ends the waits for an experiment, so that they do not hold up a shutdown.
	draining context.Context
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, id := path.Clean(r.URL.Path), ""
	if rest, ok := strings.CutPrefix(name, glados.RouteStart); ok {
		name, id = glados.RouteStart, rest
	}
	route, known := routes[name]
	switch {
	case name == glados.RouteHealth && r.Method == http.MethodGet:
		writeJSON(w, http.StatusOK, h.gate.health())
	case !known:
		refuse(w, glados.ErrUnsupported)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		w.WriteHeader(http.StatusMethodNotAllowed)
	default:
		h.serve(r.Context(), &call{w: w, r: r, route: route, experiment: id})
	}
}

func (h *handler) serve(ctx context.Context, c *call) {
	reply, err := panics.CatchResult(func() (reply, error) { return h.run(ctx, c) })
	if err != nil {
		err = withProblem(err, c.acted && c.route.mutates)
	}
	h.gate.record(c, err)
	if err != nil {
		refuse(c.w, err)
		return
	}
	reply(c.w)
}

// run takes every request through the same steps.
func (h *handler) run(ctx context.Context, c *call) (reply, error) {
	if err := c.read(); err != nil {
		return nil, err
	}
	if err := h.gate.identify(ctx, c); err != nil {
		return nil, err
	}
	if err := c.route.check(c); err != nil {
		return nil, err
	}
	if err := h.gate.admit(ctx, c); err != nil {
		return nil, err
	}
	if c.route.mutates {
		ctx = context.WithoutCancel(ctx) // A caller who hangs up does not leave a change half made.
	}
	c.acted = true
	return c.route.act(h, ctx, c)
}
