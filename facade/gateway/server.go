package gateway

import (
	"context"
	stdjson "encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/tools"
	"glados-agent/internal/panics"
)

const serverName = "glados-agent"

// newServer makes the MCP server that both transports use. Its tools are raw:
// the SDK neither validates nor re-encodes their arguments.
func newServer(info Info, call callFunc) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: serverName, Version: info.Version}, &mcp.ServerOptions{
		Instructions: info.Instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	handle := func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return toolResult(call.recovering(ctx, req.Params.Name, req.Params.Arguments)), nil
	}
	for _, t := range info.Tools {
		server.AddTool(declare(t), handle)
	}
	server.AddReceivingMiddleware(containPanics, refuseUnknownTools(info.Catalog, call))
	return server
}

func declare(t tools.Tool) *mcp.Tool {
	return &mcp.Tool{
		Name: t.Name, Title: t.Title, Description: t.Description, InputSchema: stdjson.RawMessage(t.InputSchema),
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint: t.ReadOnly, DestructiveHint: &t.Destructive, IdempotentHint: t.Idempotent || t.ReadOnly, OpenWorldHint: new(false),
		},
	}
}

// toolResult gives a success twice, since clients differ in which field the model gets.
func toolResult(reply []byte, failure *tools.Failure) *mcp.CallToolResult {
	if failure != nil {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: failure.Error()}}}
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(reply)}}, StructuredContent: stdjson.RawMessage(reply)}
}

// containPanics keeps a panic in the SDK's own handlers from ending the process.
func containPanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		if panics.Catch(func() error { result, err = next(ctx, method, req); return nil }) != nil {
			return nil, errPanic
		}
		return result, err
	}
}

// refuseUnknownTools lets the broker record and count the attempt, without the name that was tried.
func refuseUnknownTools(catalog tools.Catalog, call callFunc) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if r, ok := req.(*mcp.CallToolRequest); ok && catalog.Find(r.Params.Name) == nil {
				_, _ = call(ctx, "", nil)
				return nil, errUnknownTool
			}
			return next(ctx, method, req)
		}
	}
}
