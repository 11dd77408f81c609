package gateway

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// sdkSession is the transport of one of the SDK's sessions on stdio.
type sdkSession struct {
	stdio    *stdio
	requests chan *jsonrpc.Request
}

func newSDKSession(s *stdio) *sdkSession { return &sdkSession{s, make(chan *jsonrpc.Request)} }

func (c *sdkSession) pass(r *jsonrpc.Request) { send(c.requests, r, c.stdio.ctx.Done()) }

func (c *sdkSession) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *sdkSession) SessionID() string { return "" }

func (c *sdkSession) Close() error {
	c.stdio.stop()
	return nil
}

func (c *sdkSession) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case request := <-c.requests:
		return request, nil
	case <-c.stdio.ctx.Done():
		return nil, io.EOF
	}
}

func (c *sdkSession) Write(_ context.Context, message jsonrpc.Message) error {
	r, ok := message.(*jsonrpc.Response)
	if !ok {
		return nil // this server has nothing to ask or announce
	}
	if r.Error != nil {
		r = &jsonrpc.Response{ID: r.ID, Error: fixedError(r.Error)}
	}
	line, err := jsonrpc.EncodeMessage(r)
	if err != nil {
		return err
	}
	c.stdio.answer(r.ID, line)
	return nil
}
