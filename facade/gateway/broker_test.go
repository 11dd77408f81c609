package gateway

import (
	"context"
	"crypto/sha256"
	stdjson "encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// marker stands for a caller's value, which no error may repeat.
const marker = "MARKER-7f3a"

// broker is a Caller that records what reaches it. The arguments choose what it
// does: wait, panic, fail, or return them as text.
type broker struct {
	waiting atomic.Int32
	release chan struct{}

	mu       sync.Mutex
	calls    []received
	refusals []string
}

type received struct {
	who             tools.Identity
	tool, arguments string
}

const (
	doWait  = `{"do":"wait"}`
	doPanic = `{"do":"panic"}`
	doFail  = `{"do":"fail"}`
)

func newBroker() *broker { return &broker{release: make(chan struct{})} }

func (b *broker) Call(ctx context.Context, who tools.Identity, tool string, arguments []byte) ([]byte, *tools.Failure) {
	b.mu.Lock()
	b.calls = append(b.calls, received{who, tool, string(arguments)})
	b.mu.Unlock()
	switch string(arguments) {
	case doPanic:
		panic(marker)
	case doFail:
		return nil, tools.Fail(tools.NotFound, "try another")
	case doWait:
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		select {
		case <-ctx.Done():
		case <-b.release:
		}
	}
	quoted, _ := stdjson.Marshal(string(arguments))
	return fmt.Appendf(nil, `{"got":%s,"exact":9007199254740993}`, quoted), nil
}

func (b *broker) Admit(who tools.Identity) bool {
	return who.Bearer == sha256.Sum256([]byte("good")) || who.Bearer == sha256.Sum256([]byte("other"))
}

func (*broker) ProtectedResource() (none tools.ProtectedResource) { return none }

func (*broker) AdmitToken(context.Context, keys.Secret) (tools.Identity, *tools.Failure) {
	return tools.Identity{}, tools.ErrInternal
}

func (b *broker) Refuse(name, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals = append(b.refusals, name+": "+reason)
}

func (b *broker) received() []received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls)
}

func (b *broker) last() received { return b.received()[len(b.received())-1] }

func (b *broker) wantRefusal(t *testing.T, name, reason string) {
	t.Helper()
	testkit.Eventually(t, "the refusal "+name+": "+reason, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return slices.Contains(b.refusals, name+": "+reason)
	})
}

func (b *broker) wantWaiting(t *testing.T, n int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(n, " waiting calls"), func() bool { return int(b.waiting.Load()) == n })
}

func (b *broker) wantNoCalls(t *testing.T) {
	t.Helper()
	if calls := b.received(); len(calls) > 0 {
		t.Fatalf("these reached the broker: %v", calls)
	}
}

func newOptions(tb testing.TB) Options {
	dir := string(testkit.NewHome(tb).Dir)
	return Options{Socket: filepath.Join(dir, "run", "agent.sock"), Agent: "ada", KeyFile: filepath.Join(dir, "ada.key"), Info: info}
}

func serveSocket(tb testing.TB, o Options, c Caller) io.Closer {
	tb.Helper()
	server, err := ServeSocket(o.Socket, c)
	must(tb, err)
	tb.Cleanup(func() { _ = server.Close() })
	return server
}

func serveHTTP(tb testing.TB, c HTTPCaller) string {
	tb.Helper()
	server, err := ServeHTTP("127.0.0.1:0", info, c)
	must(tb, err)
	tb.Cleanup(func() { _ = server.Close() })
	return "http://" + server.Addr() + "/mcp"
}

// startStdio returns the client's ends of a running gateway's streams.
func startStdio(tb testing.TB, o Options) (io.WriteCloser, io.ReadCloser) {
	stdin, toGateway := io.Pipe()
	fromGateway, stdout := io.Pipe()
	go func() { _ = stdout.CloseWithError(RunStdio(tb.Context(), stdin, stdout, o)) }()
	tb.Cleanup(func() { _, _ = toGateway.Close(), fromGateway.Close() })
	return toGateway, fromGateway
}

func stdioTransport(tb testing.TB, o Options) mcp.Transport {
	in, out := startStdio(tb, o)
	return &mcp.IOTransport{Reader: out, Writer: in}
}

func connect(tb testing.TB, transport mcp.Transport, version string) *mcp.ClientSession {
	tb.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(tb.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	must(tb, err)
	tb.Cleanup(func() { _ = session.Close() })
	return session
}

// callTool returns the reply's text, or the protocol's error.
func callTool(ctx context.Context, s *mcp.ClientSession, tool, arguments string) string {
	result, err := s.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: stdjson.RawMessage(arguments)})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func inBackground(ctx context.Context, s *mcp.ClientSession, tool, arguments string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- callTool(ctx, s, tool, arguments) }()
	return answer
}

func wantText(tb testing.TB, got, want string) {
	tb.Helper()
	if !strings.Contains(got, want) {
		tb.Fatalf("got %.400s\nwant it to hold %s", got, want)
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

var (
	catalog = facade.Catalog(new(sweeps.Module), new(resources.Module))
	info    = Info{"1", catalog}
)
