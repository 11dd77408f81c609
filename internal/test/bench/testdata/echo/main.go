// Command echo is the benchmarks' baseline: a bare go-sdk server with one tool.
// It serves stdio, or with an address as its argument, stateless HTTP. With -proxy
// it is a plain proxy instead, which passes each call to a copy of itself over stdio.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func echo(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(req.Params.Arguments)}}}, nil
}

// forward starts the stdio server, which ends when this process does.
func forward() mcp.ToolHandler {
	client := mcp.NewClient(&mcp.Implementation{Name: "proxy", Version: "1"}, nil)
	session, err := client.Connect(context.Background(), &mcp.CommandTransport{Command: exec.Command(os.Args[0])}, nil)
	if err != nil {
		log.Fatal(err)
	}
	return func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
	}
}

func main() {
	proxy := flag.Bool("proxy", false, "pass each call to a stdio server")
	flag.Parse()
	handler := echo
	if *proxy {
		handler = forward()
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "echo", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]string{"type": "object"}}, handler)
	if flag.NArg() == 0 {
		log.Fatal(server.Run(context.Background(), &mcp.StdioTransport{}))
	}
	listener, err := net.Listen("tcp", flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	log.Print("ready at ", listener.Addr())
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	log.Fatal(http.Serve(listener, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)))
}
