package gateway

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"glados-agent/facade/tools"
)

// newPost makes a good request; each pair of headers replaces one, or with an empty value removes it.
func newPost(url, body string, headers ...string) *http.Request {
	r, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	headers = append([]string{
		"Authorization", "Bearer good", "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
	}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			r.Header.Del(headers[i])
		}
	}
	r.Host = r.Header.Get("Host")
	return r
}

func do(tb testing.TB, r *http.Request) (status int, body string) {
	tb.Helper()
	reply, err := http.DefaultClient.Do(r)
	must(tb, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	must(tb, err)
	return reply.StatusCode, string(data)
}

func TestListensOnlyOnLoopback(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:7717", "localhost:0", "[::1]:7717"} {
		must(t, CheckListen(addr))
	}
	for _, addr := range []string{"", ":7717", "7717", "127.0.0.1", "0.0.0.0:0", "[::]:0", "192.0.2.1:1", "example.test:1", "127.0.0.1:99999"} {
		wantText(t, fmt.Sprint(CheckListen(addr)), "loopback")
	}
	_, err := ServeHTTP(":0", info, newBroker())
	wantText(t, fmt.Sprint(err), "loopback")
}

func TestATakenPort(t *testing.T) {
	first, err := ServeHTTP("localhost:0", info, newBroker())
	must(t, err)
	if _, err := ServeHTTP(first.Addr(), info, newBroker()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("got %v", err)
	}
	must(t, first.Close())
	second, err := ServeHTTP(first.Addr(), info, newBroker())
	must(t, err)
	must(t, second.Close())
}

func TestHTTPRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		headers []string
		status  int
		reason  string
	}{
		"no bearer":          {[]string{"Authorization", ""}, 401, reasonNoBearer},
		"an empty bearer":    {[]string{"Authorization", "Bearer "}, 401, reasonNoBearer},
		"another scheme":     {[]string{"Authorization", "Basic good"}, 401, reasonNoBearer},
		"a wrong bearer":     {[]string{"Authorization", "Bearer " + marker}, 401, ""},
		"a foreign Host":     {[]string{"Host", marker + ".test"}, 403, reasonHost},
		"a look-alike Host":  {[]string{"Host", "localhost.example.test:80", "Origin", "http://localhost.example.test:80"}, 403, reasonHost},
		"a foreign Origin":   {[]string{"Origin", "https://" + marker + ".test"}, 403, reasonOrigin},
		"a neighbour's page": {[]string{"Origin", "http://127.0.0.1:1"}, 403, reasonOrigin},
		"a sandboxed page":   {[]string{"Origin", "null"}, 403, reasonOrigin},
		"a form":             {[]string{"Content-Type", "text/" + marker}, 415, ""},
		"no Accept":          {[]string{"Accept", marker}, 400, ""},
		"an old version":     {[]string{versionHeader, "1999" + marker}, 400, ""},
		"no _meta":           {[]string{versionHeader, statelessVersion}, 400, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBroker()
			status, body := do(t, newPost(serveHTTP(t, b), toolCall("1", "{}"), append([]string{versionHeader, "2025-11-25"}, c.headers...)...))
			if status != c.status || strings.Contains(body, marker) || body == "" {
				t.Fatalf("got %d: %s", status, body)
			}
			if b.wantNoCalls(t); c.reason != "" {
				b.wantRefusal(t, "", c.reason)
			}
		})
	}
}

func TestHTTPServesOneRoute(t *testing.T) {
	b := newBroker()
	url := serveHTTP(t, b)
	get := newPost(url, "")
	get.Method = http.MethodGet
	for r, want := range map[*http.Request]int{
		get: 405, newPost(url+"/more", toolCall("1", "{}")): 404,
		newPost(url, `{"jsonrpc":"2.0","method":"notifications/initialized"}`):                           202,
		newPost(url, request("1", "prompts/get", "{}"), versionHeader, statelessVersion):                 404,
		newPost(url, toolCall("1", "{}"), "Host", "localhost:9", "Origin", "http://localhost:9"):         200,
		newPost(url, toolCall("1", `{ "a": 0.10 }`), "Authorization", "bearer  good", "Host", "[::1]:9"): 200,
	} {
		if status, body := do(t, r); status != want {
			t.Errorf("%s %s %v: got %d: %s", r.Method, r.URL, r.Header, status, body)
		}
	}
	if who := b.last().who; who.Bearer != sha256.Sum256([]byte("good")) || who.Name != "" || who.Key != nil {
		t.Fatalf("the broker saw %+v", who)
	}
}

func TestHTTPSurvivesBadMessages(t *testing.T) {
	b := newBroker()
	url := serveHTTP(t, b)
	for name, bad := range badMessages {
		t.Run(name, func(t *testing.T) {
			for _, version := range []string{"", "2025-11-25"} {
				status, body := do(t, newPost(url, bad.message[:min(len(bad.message), maxMessage+1)], versionHeader, version))
				if wantError(t, body, bad.id, bad.want); (status == http.StatusRequestEntityTooLarge) != (bad.want == errTooLarge) {
					t.Fatalf("got the status %d", status)
				}
			}
			b.wantNoCalls(t)
		})
	}
}

func TestHTTPKeepsTheCodesOfStatelessErrors(t *testing.T) {
	url := serveHTTP(t, newBroker())
	post := func(version, name string) (int, string) {
		body := request("1", methodCall, `{"name":"get_access","_meta":`+statelessMeta(version)+`}`)
		return do(t, newPost(url, body, versionHeader, version, "Mcp-Method", methodCall, "Mcp-Name", name))
	}
	mismatch, body := post(statelessVersion, marker)
	wantError(t, body, "1", errHeaders)
	unknown, body := post("2099-01-01", tools.GetAccess)
	if wantText(t, body, `"supported":["2026-07-28"`); mismatch != 400 || unknown != 400 {
		t.Fatalf("got the statuses %d and %d", mismatch, unknown)
	}
}

func batchOf(n int, arguments string) string {
	var calls []string
	for i := range n {
		calls = append(calls, toolCall(fmt.Sprint(i), arguments))
	}
	return "[" + strings.Join(calls, ",") + "]"
}

func TestABatchCountsCallByCall(t *testing.T) {
	b := newBroker()
	url := serveHTTP(t, b)
	_, body := do(t, newPost(url, batchOf(maxBatch+1, "{}")))
	wantError(t, body, "null", errBatch)
	_, body = do(t, newPost(url, "["+toolCall("1", "{}")+","+request("2", methodCall, `{"name":`+quoted+`,"_meta":5}`)+"]"))
	if wantText(t, body, errParams.Message); strings.Contains(body, marker) || len(b.received()) != 1 {
		t.Fatalf("got %s after %d calls", body, len(b.received()))
	}

	for range maxAgentCalls / maxBatch {
		go func() {
			if reply, err := http.DefaultClient.Do(newPost(url, batchOf(maxBatch, doWait)).WithContext(t.Context())); err == nil {
				_ = reply.Body.Close()
			}
		}()
	}
	b.wantWaiting(t, maxAgentCalls)
	_, body = do(t, newPost(url, toolCall("1", "{}")))
	wantText(t, body, errTooMany.Error())
	_, body = do(t, newPost(url, toolCall("1", "{}"), "Authorization", "Bearer other"))
	wantText(t, body, "structuredContent")
}

func TestSilentNeighboursAreDroppedAndAWaitIsNot(t *testing.T) {
	t.Parallel()
	b := newBroker()
	url := serveHTTP(t, b)
	s := connect(t, httpTransport(url, "good"), "")
	waiting := inBackground(t.Context(), s, tools.ReadArtifact, doWait)
	b.wantWaiting(t, 1)
	var last net.Conn
	for range maxConnections + 10 {
		conn, err := net.Dial("tcp", newPost(url, "").URL.Host)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		last = conn
	}
	wantText(t, callTool(t.Context(), s, tools.GetAccess, "{}"), `"got"`)
	_, _ = io.Copy(io.Discard, last) // ends with the read timeout
	b.wantWaiting(t, 1)
	close(b.release)
	wantText(t, <-waiting, `"got"`)
}
