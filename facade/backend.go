package facade

import (
	"context"
	"errors"
	"sync"

	"glados-agent/internal/glados"
	"glados-agent/internal/server"
)

// ServerKind is one of the three back ends.
type ServerKind string

// The back ends.
const (
	Embedded ServerKind = "embedded"
	Stock    ServerKind = "stock"
	Extended ServerKind = "glados-agent"
)

// localScope is the embedded engine's scope.
const localScope = "local"

// backend is the server in use, and what was last heard from it.
type backend struct {
	client *glados.Client
	// scope names the server and account. Every id belongs to one.
	scope      string
	url        string
	account    glados.User
	uploadTurn turn
	changed    func()
	*listing

	mu      sync.Mutex
	health  glados.Health
	trouble error // of the last request, if it lay with the server or the login
}

func (b *Broker) newBackend(client *glados.Client, scope string, health glados.Health) *backend {
	return &backend{client: client, scope: scope, health: health, uploadTurn: newTurn(), changed: b.changed, listing: newListing()}
}

func (b *Broker) localBackend() *backend {
	return b.newBackend(glados.InMemory(server.Local(b.engine)), localScope, glados.Health{Protocol: 1})
}

func (be *backend) local() bool { return be.scope == localScope }

func (be *backend) stock() bool { return be.lastHealth().Stock() }

func (be *backend) kind() ServerKind {
	switch {
	case be.local():
		return Embedded
	case be.stock():
		return Stock
	}
	return Extended
}

func (be *backend) lastHealth() glados.Health {
	be.mu.Lock()
	defer be.mu.Unlock()
	return be.health
}

func (be *backend) setHealth(health glados.Health) {
	be.mu.Lock()
	defer be.mu.Unlock()
	if be.health != health {
		be.health = health
		be.changed()
	}
}

// heard notes for the console what a request's error says of the server, and returns that error.
func (be *backend) heard(err error) error {
	if be.local() || errors.Is(err, context.Canceled) {
		return err
	}
	be.mu.Lock()
	defer be.mu.Unlock()
	was := be.trouble
	switch problem, _ := errors.AsType[glados.Problem](err); problem {
	case glados.ErrDegraded:
		be.health.Degraded = true
		be.changed()
	case glados.ErrBadToken, glados.ErrUnverified, glados.ErrRateLimited, glados.ErrUnavailable, glados.ErrUnknown:
		be.trouble = err
	default: // any other answer shows that the server and the login work
		be.trouble = nil
	}
	if was != nil || be.trouble != nil {
		be.changed()
	}
	return err
}

func (be *backend) lastTrouble() error {
	be.mu.Lock()
	defer be.mu.Unlock()
	return be.trouble
}
