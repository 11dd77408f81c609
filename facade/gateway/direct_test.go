package gateway

import (
	stdjson "encoding/json"
	"math/rand/v2"
	"net/http/httptest"
	"reflect"
	"slices"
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
	ours := run(func(w *httptest.ResponseRecorder, call callFunc) { p.serve(w, r, []byte(body), tools.Identity{}, call) })
	sdk := run(func(w *httptest.ResponseRecorder, call callFunc) {
		status, reply := p.viaSDK(t.Context(), r, []byte(body), call)
		writeJSON(w, status, reply)
	})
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
	p, plain := newEndpoint(t.Context(), info), map[string]int{}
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
	bodies, random := callBodies(), rand.New(rand.NewPCG(18, 0))
	for i := range 100 {
		bodies = append(bodies, randomCall(random, i%2 == 0))
	}
	for _, body := range bodies {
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

// randomCall is a tool call with its members in any order, some of them odd, missing or wrong.
// No number is beyond a float64: the SDK takes that for a wrong Mcp-Name, where we let the broker refuse it.
func randomCall(random *rand.Rand, stateless bool) string {
	pick := func(usual string, odd ...string) string {
		if random.IntN(5) > 0 {
			return usual
		}
		return odd[random.IntN(len(odd))]
	}
	object := func(members ...string) string {
		members = slices.DeleteFunc(members, func(m string) bool { return m == "" })
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return "{" + strings.Join(members, pick(",", " , ", ",\t")) + "}"
	}
	meta := []string{pick("", `"progressToken":7`, `"progressToken":{}`, `"~logLevel":"debug"`, `"~logLevel":5`, `"x":[null]`)}
	if stateless {
		meta = append(meta, pick(`"~protocolVersion":"2026-07-28"`, `"~protocolVersion":null`, `"~protocolVersion":5`, `"~protocolVersion":"2025-11-25"`),
			pick(`"~clientCapabilities":{}`, "", `"~clientCapabilities":[]`, `"~clientCapabilities":{"sampling":{}}`, `"~clientCapabilities":{"extensions":{"a":5}}`, `"~clientCapabilities":{"roots":null}`),
			pick("", `"~clientInfo":{}`, `"~clientInfo":{"name":"é","version":"1"}`, `"~clientInfo":{"icons":[5]}`, `"~clientInfo":"a"`))
	}
	params := object(
		pick(`"name":"get_access"`, `"n\u0061me":"get\u005faccess"`, `"Name":"get_access"`, `"name":null`, `"name":"other"`),
		pick(`"arguments":{}`, "", `"arguments":null`, `"arguments":[1e300]`, `"arguments":{"a":"\u2028<&>😀"}`, `"arguments":`+doFail, `"arguments":`+doPanic),
		pick(`"_meta":`+strings.ReplaceAll(object(meta...), "~", "io.modelcontextprotocol/"), "", `"_meta":null`, `"_meta":[]`),
		pick("", "", `"task":{}`, `"inputResponses":5`))
	return object(`"jsonrpc":"2.0"`, `"method":"tools/call"`, `"params":`+params, pick("", `"extra":1`, `"ID":2`),
		`"id":`+pick("1", "0", "-5", "9007199254740992", `""`, `"1"`, `"\u00e9<"`))
}

func TestSeededCallsGetTheSDKsReplies(t *testing.T) {
	const seed, rounds = 18, 2000
	random, p, direct := rand.New(rand.NewPCG(seed, 0)), newEndpoint(t.Context(), info), 0
	for range rounds {
		version := versions[2+random.IntN(3)]
		if compareWithSDK(t, p, randomCall(random, version == statelessVersion), version, acceptBoth, tools.GetAccess) {
			direct++
		}
	}
	if direct < rounds/4 || direct == rounds {
		t.Fatalf("with the seed %d, %d of %d calls took the direct path", seed, direct, rounds)
	}
}

func FuzzDirectCall(f *testing.F) {
	for i, body := range callBodies() {
		f.Add(body, i%2 == 0, acceptBoth)
	}
	p := newEndpoint(f.Context(), info)
	f.Fuzz(func(t *testing.T, body string, stateless bool, accept string) {
		compareWithSDK(t, p, body, map[bool]string{true: statelessVersion, false: "2025-11-25"}[stateless], accept, tools.GetAccess)
	})
}
