package server

import (
	"context"
	"net/http"

	"glados-agent/internal/glados"
)

// Unguarded serves a store to one fixed user. It asks for no token and keeps no record.
func Unguarded(store Store) http.Handler {
	return &handler{store: store, gate: openGate{}, draining: context.Background()}
}

type openGate struct{}

func (openGate) identify(_ context.Context, c *call) error {
	c.user = glados.User{ID: "000000000000000000000000", Name: "local", Email: "local@localhost", Role: "admin"}
	return nil
}

func (openGate) admit(context.Context, *call) error { return nil }

func (openGate) record(*call, error) {}

func (openGate) exchangeHead(context.Context, *call) (glados.Head, error) {
	return glados.Head{}, glados.ErrUnsupported
}

func (openGate) health() glados.Health { return glados.Health{Protocol: protocol} }
