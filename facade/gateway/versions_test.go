package gateway

import (
	"context"
	"encoding/base64"
	stdjson "encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"glados-agent/facade/tools"
)

func cancelOf(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}

func TestACancelledStdioCallGetsNoAnswer(t *testing.T) {
	b := newBroker()
	c := newRawClient(t, b)
	c.ask(initialize)
	stateless := request("3", methodCall, `{"name":"get_access","arguments":`+doWait+`,"requestState":"","_meta":`+statelessMeta(statelessVersion)+`}`)
	for id, call := range []string{toolCall("1", doWait), toolCall("2", doWait), stateless} { // through the SDK, directly, and through its other session
		c.input <- call
		b.wantWaiting(t, 1)
		c.input <- cancelOf("123"[id : id+1])
		b.wantWaiting(t, 0)
		wantText(t, c.ask(toolCall("9", "{}")), `"id":9,"result"`)
	}
	wantText(t, c.ask(request("8", "ping", "{}")), `"id":8,"result"`)
}

func TestABadNotificationGetsNoAnswer(t *testing.T) {
	b := newBroker()
	c, url := newRawClient(t, b), serveHTTP(t, b)
	for _, params := range []string{`5`, `[1]`, `{"a":1,"a":2}`, `{"_meta":5}`, `{"requestId":{}}`, `{}`} {
		for _, method := range []string{methodCancel, "notifications/initialized"} {
			line := `{"jsonrpc":"2.0","method":"` + method + `","params":` + params + `}`
			c.input <- line
			if status, body := do(t, newPost(url, line)); status != http.StatusAccepted || body != "" {
				t.Errorf("%s: got %d: %s", line, status, body)
			}
		}
	}
	wantText(t, c.ask(initialize), `"id":0,"result"`)
}

func TestAClientMayShakeHandsAfterStatelessRequests(t *testing.T) {
	c := newRawClient(t, newBroker())
	for _, method := range []string{"server/discover", "tools/list"} {
		wantText(t, c.ask(request("1", method, `{"_meta":`+statelessMeta(statelessVersion)+`}`)), `"resultType"`)
	}
	wantText(t, c.ask(initialize), `"protocolVersion":"2025-11-25"`)
	if reply := c.ask(toolCall("1", "{}")); !strings.Contains(reply, `"got"`) || strings.Contains(reply, "resultType") {
		t.Fatalf("got %s", reply)
	}
	wantError(t, c.ask(initialize), "0", errOutOfOrder)
}

func TestABase64NameIsDecoded(t *testing.T) {
	url := serveHTTP(t, newBroker())
	encode := func(name string) string { return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?=" }
	for name, want := range map[string]string{
		encode(tools.GetAccess): `"got"`, encode(tools.ReadArtifact): errHeaders.Message, "=?base64?get_access?=": errHeaders.Message,
	} {
		body := request("1", methodCall, `{"name":"get_access","_meta":`+statelessMeta(statelessVersion)+`}`)
		_, reply := do(t, newPost(url, body, versionHeader, statelessVersion, "Mcp-Method", methodCall, nameHeader, name))
		wantText(t, reply, want)
	}
}

func TestBatchesFollowTheVersion(t *testing.T) {
	const other = `{"jsonrpc":"2.0","method":"notifications/other"}`
	batch := "[" + toolCall("1", "{}") + "," + other + "," + request("2", "other", "{}") + "," + request("3", "ping", "{}") + "]"
	for version, taken := range map[string]bool{"2025-03-26": true, "2025-06-18": false} {
		b := newBroker()
		c, url := newRawClient(t, b), serveHTTP(t, b)
		c.ask(strings.Replace(initialize, "2025-11-25", version, 1))
		_, overHTTP := do(t, newPost(url, batch, versionHeader, version))
		for _, reply := range []string{c.ask(batch), overHTTP} {
			if !taken {
				wantError(t, reply, "null", errBatch)
				b.wantNoCalls(t)
				continue
			}
			var answers []stdjson.RawMessage
			if must(t, stdjson.Unmarshal([]byte(reply), &answers)); len(answers) != 3 {
				t.Fatalf("got %s", reply)
			}
			for _, want := range []string{`"id":1,"result"`, `"id":2,"error":{"code":-32601`, `"id":3,"result"`} {
				wantText(t, reply, want)
			}
		}
		if taken {
			c.input <- "[" + other + "]"
			c.input <- "[" + toolCall("4", doWait) + "," + request("5", "ping", "{}") + "]"
			b.wantWaiting(t, 1)
			wantText(t, c.ask(cancelOf("4")), `[{"jsonrpc":"2.0","id":5,"result":{}}]`)
		}
	}
}

// post sends a request in the background, and gives its body.
func post(ctx context.Context, r *http.Request) <-chan string {
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		if reply, err := http.DefaultClient.Do(r.WithContext(ctx)); err == nil {
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			answer <- string(body)
		}
	}()
	return answer
}

func TestOverHTTPOnlyItsOwnClientsNotificationCancelsAnOlderCall(t *testing.T) {
	for _, version := range []string{"2025-03-26", "2025-11-25"} { // through the SDK, and directly
		b := newBroker()
		url := serveHTTP(t, b)
		handshake := func() string {
			reply, err := http.DefaultClient.Do(newPost(url, initialize))
			must(t, err)
			must(t, reply.Body.Close())
			return reply.Header.Get(sessionHeader)
		}
		as := func(session, body string, more ...string) *http.Request {
			return newPost(url, body, append(more, versionHeader, version, sessionHeader, session)...)
		}
		one, two := handshake(), handshake()
		connection, hangUp := context.WithCancel(t.Context())
		cancelled, dropped := post(t.Context(), as(one, toolCall("1", doWait))), post(connection, as(two, toolCall("1", doWait)))
		kept := []<-chan string{post(t.Context(), as("", toolCall("1", doWait))), post(t.Context(), as("", toolCall("1", doWait)))}
		b.wantWaiting(t, 4)
		hangUp()
		<-dropped
		do(t, as(two, cancelOf("1"), "Authorization", "Bearer other"))
		do(t, as(two, cancelOf(`"1"`)))
		do(t, as("", cancelOf("1"))) // it could mean either of two
		do(t, as(one, cancelOf("1")))
		if body := <-cancelled; body != "" {
			t.Fatalf("a cancelled call was answered: %s", body)
		}
		b.wantWaiting(t, 3)
		do(t, as(two, cancelOf("1")))
		b.wantWaiting(t, 2)
		close(b.release)
		for _, answer := range kept {
			wantText(t, <-answer, `"got"`)
		}
	}
}

func TestClosingEndsACallWhoseClientHasGone(t *testing.T) {
	b := newBroker()
	server, err := ServeHTTP("127.0.0.1:0", info, b)
	must(t, err)
	post(t.Context(), newPost("http://"+server.Addr()+"/mcp", toolCall("1", doWait)))
	b.wantWaiting(t, 1)
	must(t, server.Close())
	b.wantWaiting(t, 0)
}
