package gateway

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
)

var initialize = request("0", "initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}`)

// rawClient writes bytes to a gateway, and reads its lines.
type rawClient struct {
	t     *testing.T
	input chan string
	lines *bufio.Reader
}

func newRawClient(t *testing.T, b *broker) *rawClient {
	o := newOptions(t)
	serveSocket(t, o, b)
	in, out := startStdio(t, o)
	c := &rawClient{t, make(chan string, 1000), bufio.NewReader(out)}
	go func() {
		for line := range c.input {
			_, _ = io.WriteString(in, line+"\n")
		}
	}()
	t.Cleanup(func() { close(c.input) })
	return c
}

func (c *rawClient) ask(line string) string {
	c.t.Helper()
	c.input <- line
	return c.next()
}

func (c *rawClient) next() string {
	c.t.Helper()
	reply, err := c.lines.ReadString('\n')
	must(c.t, err)
	return reply
}

func TestStdioSurvivesBadMessages(t *testing.T) {
	for name, bad := range badMessages {
		t.Run(name, func(t *testing.T) {
			b := newBroker()
			c := newRawClient(t, b)
			c.ask(initialize)
			wantError(t, c.ask(bad.message), bad.id, bad.want)
			b.wantNoCalls(t)
			wantText(t, c.ask(toolCall("1", "{}")), `"structuredContent":{"got":"{}","exact":9007199254740993}`)
		})
	}
}

func TestStdioIgnoresWhatNeedsNoAnswer(t *testing.T) {
	b := newBroker()
	c := newRawClient(t, b)
	c.ask(initialize)
	for _, line := range []string{
		"", " \r", `{"jsonrpc":"2.0","id":5,"result":{}}`, `{"jsonrpc":"2.0","method":"notifications/other"}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":[]}}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get_access"}}`,
	} {
		c.input <- line
	}
	wantText(t, c.ask(request("9", "ping", "{}")), `"id":9,"result"`)
	b.wantNoCalls(t)
}

func TestStdioOrderAndVersions(t *testing.T) {
	c := newRawClient(t, newBroker())
	wantError(t, c.ask(toolCall("1", "{}")), "1", errOutOfOrder)
	reply := c.ask(request("2", "tools/list", `{"_meta":`+statelessMeta("2099-01-01")+`}`))
	for _, want := range []string{`"code":-32022`, `"supported":["2026-07-28"`, `"requested":"2099-01-01"`} {
		wantText(t, reply, want)
	}
	wantError(t, c.ask(request("3", "tools/list", `{"_meta":`+statelessMeta(marker)+`}`)), "3", unsupportedVersion(nil))
}

func TestStdioPassesArgumentsByteForByte(t *testing.T) {
	b := newBroker()
	c := newRawClient(t, b)
	c.ask(initialize)
	for _, arguments := range []string{`{ "a" : 0.10, "b":1e400, "c":"<\u0041>" }`, `null`, `"text"`, `{"a":"\ud800"}`, "{\"a\":\"\xff\"}"} {
		if c.ask(toolCall("1", arguments)); b.last().arguments != arguments {
			t.Errorf("sent %q, and the broker got %q", arguments, b.last().arguments)
		}
	}
	if c.ask(request("1", methodCall, `{"name":"get_access"}`)); b.last().arguments != "" {
		t.Errorf("the broker got %q for no arguments", b.last().arguments)
	}
}

func TestStdioRefusesAnIDInUse(t *testing.T) {
	b := newBroker()
	c := newRawClient(t, b)
	c.ask(initialize)
	c.input <- toolCall("1", doWait)
	wantError(t, c.ask(toolCall("1", "{}")), "null", errIDInUse)
	close(b.release)
	wantText(t, c.next(), `"id":1,"result"`)
}

func TestStdioAnswersEveryRequestOfAFlood(t *testing.T) {
	c := newRawClient(t, newBroker())
	c.ask(initialize)
	for i := range 4 * maxPending {
		c.input <- toolCall(fmt.Sprint(i+1), "{}")
	}
	for range 4 * maxPending {
		wantText(t, c.next(), `"result"`)
	}
}

func TestStdioAnswersAScriptThatHasEnded(t *testing.T) {
	script := "\ufeff" + initialize + "\r\n" + request("1", "tools/list", "{}") + "\r\n" + toolCall("2", "{}")
	var out bytes.Buffer
	must(t, RunStdio(t.Context(), strings.NewReader(script), &out, newOptions(t)))
	for _, want := range []string{`"serverInfo"`, sweeps.ListBundles, "console_not_running: "} {
		wantText(t, out.String(), want)
	}
}

func TestStdioEndsWithItsInputDespiteAWait(t *testing.T) {
	t.Parallel()
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	must(t, RunStdio(t.Context(), strings.NewReader(initialize+"\n"+toolCall("1", doWait)), io.Discard, o))
	if len(b.received()) != 1 {
		t.Fatalf("the broker got %v", b.received())
	}
	b.wantWaiting(t, 0)
}

func TestStdioGivesBackThePlacesOfCancelledCalls(t *testing.T) {
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	s := connect(t, stdioTransport(t, o), "")
	for range maxPending + 1 {
		ctx, cancel := context.WithCancel(t.Context())
		inBackground(ctx, s, tools.ReadArtifact, doWait)
		b.wantWaiting(t, 1)
		cancel()
		b.wantWaiting(t, 0)
	}
}
