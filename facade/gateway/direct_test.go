package gateway

import (
	stdjson "encoding/json"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
)

// compareWithSDK answers a plain call both ways, and reports whether it was one.
func compareWithSDK(t *testing.T, p *endpoint, body, version, accept, name string) bool {
	r := newPost("http://localhost/mcp", body, versionHeader, version, "Accept", accept, "Mcp-Method", methodCall, "Mcp-Name", name)
	e, _ := openEnvelope([]byte(body))
	if plain := e.plainCall(catalog); plain == nil || !plain.agreesWith(r.Header) {
		return false
	}
	type outcome struct {
		Status int
		Reply  any
		Calls  []received
	}
	run := func(answer func(*httptest.ResponseRecorder, callFunc)) (o outcome) {
		w, b := httptest.NewRecorder(), newBroker()
		close(b.release)
		answer(w, callAs(b, tools.Identity{}))
		decoder := stdjson.NewDecoder(w.Body)
		decoder.UseNumber()
		_ = decoder.Decode(&o.Reply) // a refusal in plain text stays nil, and differs
		o.Status, o.Calls = w.Code, b.received()
		return o
	}
	ours := run(func(w *httptest.ResponseRecorder, call callFunc) { p.serve(w, r, []byte(body), call) })
	sdk := run(func(w *httptest.ResponseRecorder, call callFunc) { p.viaSDK(w, r, []byte(body), call) })
	if !reflect.DeepEqual(ours, sdk) {
		t.Fatalf("%s, Accept %q, Mcp-Name %q: %s\nours: %+v\n sdk: %+v", version, accept, name, body, ours, sdk)
	}
	return true
}

func callBodies() (bodies []string) {
	stateless := func(more string) string {
		return `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"` + strings.ReplaceAll(more, "~", "io.modelcontextprotocol/") + `}`
	}
	for _, rest := range []string{
		``, `,"_meta":null`, `,"_meta":5`, `,"_meta":{"progressToken":1,"claudecode/toolUseId":"a"}`, `,"_meta":{"a":1e999}`, `,"requestState":5`,
		`,"_meta":` + statelessMeta("2025-11-25"), `,"_meta":` + statelessMeta("2099-01-01"), stateless(``),
		stateless(`,"~clientCapabilities":{}`), stateless(`,"~clientCapabilities":null`), stateless(`,"~clientCapabilities":{"roots":5}`),
		stateless(`,"~clientCapabilities":{"roots":{"listChanged":true},"elicitation":{"form":{}}},"~clientInfo":{"name":"a","version":"1"},"~logLevel":"info"`),
		stateless(`,"~clientCapabilities":{},"~clientInfo":null`), stateless(`,"~clientCapabilities":{},"~clientInfo":{"name":5}`),
	} {
		for _, arguments := range []string{``, `null`, ` { "a" : 0.10, "a": "<\ud800" } `, doFail, doPanic, strings.Repeat("[", 1001) + strings.Repeat("]", 1001)} {
			if arguments != "" {
				arguments = `,"arguments":` + arguments
			}
			bodies = append(bodies, request(`"a"`, methodCall, `{"name":"get_access"`+arguments+rest+`}`))
		}
	}
	return append(bodies, toolCall("-1", "{}"), request("1", methodCall, `{"name":"other"}`), request("1", "tools/list", `{"name":"get_access"}`))
}

const acceptBoth = "application/json, text/event-stream"

func TestDirectCallsEqualTheSDKs(t *testing.T) {
	p, plain := newEndpoint(info), map[string]int{}
	for _, body := range callBodies() {
		for _, version := range append([]string{"", "2099-01-01"}, versions...) {
			for _, accept := range []string{acceptBoth, "text/event-stream,application/json", "application/json"} {
				for _, name := range []string{tools.GetAccess, sweeps.ListBundles} {
					if compareWithSDK(t, p, body, version, accept, name) {
						plain[version]++
					}
				}
			}
		}
	}
	if len(plain) != 3 {
		t.Fatalf("the direct calls by version were %v; want some for each that real clients use", plain)
	}
}

// On stdio a session's first call goes to the SDK, and its repeat need not.
func TestDirectCallsEqualTheSDKsOnStdio(t *testing.T) {
	for _, body := range callBodies() {
		e, _ := openEnvelope([]byte(body))
		if plain := e.plainCall(catalog); plain != nil {
			b := newBroker()
			c := newRawClient(t, b)
			if !plain.stateless {
				c.ask(initialize)
			}
			var sdk, ours any
			must(t, stdjson.Unmarshal([]byte(c.ask(body)), &sdk))
			must(t, stdjson.Unmarshal([]byte(c.ask(body)), &ours))
			if calls := b.received(); !reflect.DeepEqual(ours, sdk) || len(calls) != 2 || !reflect.DeepEqual(calls[0], calls[1]) {
				t.Fatalf("%s\nours: %v\n sdk: %v\ncalls: %v", body, ours, sdk, calls)
			}
		}
	}
}

func FuzzDirectCall(f *testing.F) {
	for i, body := range callBodies() {
		f.Add(body, i%2 == 0, acceptBoth)
	}
	p := newEndpoint(info)
	f.Fuzz(func(t *testing.T, body string, stateless bool, accept string) {
		compareWithSDK(t, p, body, map[bool]string{true: statelessVersion, false: "2025-11-25"}[stateless], accept, tools.GetAccess)
	})
}
