package testkit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Output collects what a process writes, and is safe to read while it runs.
type Output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// Agent is a real MCP client of a process's standard streams.
type Agent struct {
	Session *mcp.ClientSession
	Stderr  Output // the process's, unless the command had its own

	tb         testing.TB
	transcript Output
}

// Connect starts cmd and completes the MCP handshake. The process ends with the test.
func Connect(tb testing.TB, cmd *exec.Cmd) *Agent {
	tb.Helper()
	a := &Agent{tb: tb}
	if cmd.Stderr == nil {
		cmd.Stderr = &a.Stderr
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "testkit", Version: "1"}, nil)
	var err error
	if a.Session, err = client.Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil); err != nil {
		tb.Fatalf("connecting to %s: %v\n%s", cmd, err, &a.Stderr)
	}
	tb.Cleanup(func() { _ = a.Session.Close() })
	return a
}

// Call calls a tool with arguments in JSON, which may be empty, and returns the
// reply's text. A failure of the protocol itself fails the test.
func (a *Agent) Call(tool, arguments string) (text string, isError bool) {
	a.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	params := &mcp.CallToolParams{Name: tool}
	if arguments != "" {
		params.Arguments = json.RawMessage(arguments)
	}
	result, err := a.Session.CallTool(ctx, params)
	if err != nil {
		a.tb.Fatalf("calling %s %s: %v\n%s", tool, arguments, err, &a.Stderr)
	}
	whole, err := json.Marshal(result)
	must(a.tb, err)
	var texts strings.Builder
	for _, content := range result.Content {
		if content, ok := content.(*mcp.TextContent); ok {
			texts.WriteString(content.Text)
		}
	}
	fmt.Fprintf(&a.transcript, "%s: %s\n", tool, whole)
	return texts.String(), result.IsError
}

// Must is Call for a call that has to succeed. It decodes the reply into out, unless that is nil.
func (a *Agent) Must(tool, arguments string, out any) {
	a.tb.Helper()
	text, isError := a.Call(tool, arguments)
	if isError {
		a.tb.Fatalf("%s %s failed: %s", tool, arguments, text)
	}
	if out == nil {
		return
	}
	if err := json.Unmarshal([]byte(text), out); err != nil {
		a.tb.Fatalf("decoding the reply of %s: %v\n%s", tool, err, text)
	}
}

// Transcript returns every reply so far, whole, one a line after its tool's name.
func (a *Agent) Transcript() string { return a.transcript.String() }
