package gateway

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"glados-agent/keys"
)

// Options says which broker a stdio gateway serves, and as whom.
type Options struct {
	Socket string
	Agent  string
	// KeyFile may be absent. It is read for each connection, and a change to it makes a new one.
	KeyFile string
	Info
}

// RunStdio serves MCP until in ends or ctx is done. It needs no broker to
// start or to list tools, and connects to one whenever a call needs it.
func RunStdio(ctx context.Context, in io.Reader, out io.Writer, o Options) error {
	if err := keys.CheckAgentName(o.Agent); err != nil {
		return err
	}
	broker := newRelay(o)
	defer broker.close()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	s := &stdio{info: o.Info, call: broker.call, out: out, ctx: reading, stop: stop, slots: make(chan struct{}, maxPending)}
	s.stateless, s.handshake = newSDKSession(s), newSDKSession(s)
	go s.readLines(in)
	// A session ends through Read, which also cancels its calls in flight.
	server := newServer(o.Info, s.callFromSDK)
	var sessions errgroup.Group
	for _, session := range []*sdkSession{s.stateless, s.handshake} {
		sessions.Go(func() error { return server.Run(context.WithoutCancel(ctx), session) })
	}
	ended := make(chan error, 1)
	go func() { ended <- sessions.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done(): // even if a write is stuck on a host that does not read
		return nil
	}
}
