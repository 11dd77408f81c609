package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// errCancelled is the cause of a request's context when its client sent notifications/cancelled.
var errCancelled = errors.New("the client cancelled the request")

func wasCancelled(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errCancelled) }

// requestKey names an HTTP request of a client with a handshake. The session
// grants nothing: it only tells apart the clients that share a bearer.
type requestKey struct {
	client  client
	session string
	id      jsonrpc.ID
}

// inFlight holds the HTTP requests that a notification, which comes in a request of its own, can cancel.
type inFlight struct {
	mu      sync.Mutex
	cancels map[requestKey][]*context.CancelCauseFunc
}

// add returns the request's context, and the function to call at its end.
func (f *inFlight) add(parent context.Context, key requestKey) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cancels == nil {
		f.cancels = map[requestKey][]*context.CancelCauseFunc{}
	}
	f.cancels[key] = append(f.cancels[key], &cancel)
	return ctx, func() {
		cancel(nil)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.cancels[key] = slices.DeleteFunc(f.cancels[key], func(c *context.CancelCauseFunc) bool { return c == &cancel })
		if len(f.cancels[key]) == 0 {
			delete(f.cancels, key)
		}
	}
}

// cancel does nothing if several requests have the key, since it could end another client's.
func (f *inFlight) cancel(key requestKey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cancels := f.cancels[key]; len(cancels) == 1 {
		(*cancels[0])(errCancelled)
	}
}
