// Package gateway carries tool calls from an agent's host to the broker: MCP
// over stdio and on through a Unix socket, or MCP over HTTP on loopback.
//
// It establishes who is calling and bounds what a caller can occupy. It decides
// nothing else, and holds no secret of the operator's.
package gateway

import (
	"context"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/internal/panics"
)

// Info is what the MCP server says of itself.
type Info struct {
	Version string
	tools.Catalog
}

// Caller is the broker as a transport sees it.
type Caller interface {
	// Call runs one tool. The arguments are the client's bytes, untouched and
	// maybe empty. The reply is one JSON object.
	Call(ctx context.Context, who tools.Identity, tool string, arguments []byte) ([]byte, *tools.Failure)
	// Admit reports whether a bearer is valid now, and records it if not.
	Admit(who tools.Identity) bool
	// Refuse records a refused connection or request. The reason is fixed text; name may be empty.
	Refuse(name, reason string)
}

const (
	// maxMessage bounds a line on stdio, an HTTP body and a frame's body. It is
	// above tools.MaxArguments, so that the broker explains most oversized calls.
	maxMessage = 2 * tools.MaxArguments
	// callTimeout is the longest that a call may take, even if the broker hangs.
	callTimeout = 45 * time.Second
	// peerTimeout is how long a peer may take to introduce itself, or to take a write.
	peerTimeout = 5 * time.Second
)

var errTooMany = tools.Fail(tools.RateLimited, "too many calls are in flight; wait for one to end")

// callFunc runs one tool for a caller that is already known.
type callFunc func(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure)

// recovering turns a panic into a failure. The panic's value is dropped, since it may quote anything.
func (call callFunc) recovering(ctx context.Context, tool string, arguments []byte) (reply []byte, failure *tools.Failure) {
	if panics.Catch(func() error { reply, failure = call(ctx, tool, arguments); return nil }) != nil {
		return nil, tools.ErrInternal
	}
	return reply, failure
}

// callAs binds c to one identity.
func callAs(c Caller, who tools.Identity) callFunc {
	return func(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
		return c.Call(ctx, who, tool, arguments)
	}
}
