package gateway

import (
	"bytes"
	stdjson "encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func request(id, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + `}`
}

func toolCall(id, arguments string) string {
	return request(id, methodCall, `{"name":"get_access","arguments":`+arguments+`}`)
}

func statelessMeta(version string) string {
	return `{"io.modelcontextprotocol/protocolVersion":"` + version + `","io.modelcontextprotocol/clientCapabilities":{}}`
}

const quoted = `"` + marker + `"`

// badMessages are refused on both transports with this error and id, and never reach the broker.
var badMessages = map[string]struct {
	message, id string
	want        *jsonrpc.Error
}{
	"not JSON":           {marker, "null", errNotJSON},
	"binary":             {"\x00\xff\x1b[2J" + marker, "null", errNotJSON},
	"cut short":          {`{"jsonrpc":"2.0","id":1,"method":` + quoted, "null", errNotJSON},
	"two on a line":      {toolCall("1", quoted) + toolCall("2", quoted), "null", errNotJSON},
	"too deep":           {toolCall("1", strings.Repeat("[", 20000)+strings.Repeat("]", 20000)), "null", errNotJSON},
	"a string":           {quoted, "null", errMalformed},
	"an empty batch":     {`[]`, "null", errBatch},
	"a bad batch":        {`[` + toolCall("1", "{}") + `,` + quoted + `]`, "null", errBatch},
	"one id in a batch":  {`[` + toolCall("1", "{}") + `,` + toolCall("1", "{}") + `]`, "null", errBatch},
	"another version":    {`{"jsonrpc":` + quoted + `,"id":1,"method":"ping"}`, "1", errMalformed},
	"no method":          {`{"jsonrpc":"2.0","id":"a","METHOD":"ping"}`, `"a"`, errMalformed},
	"an object as id":    {toolCall(`{"a":`+quoted+`}`, "{}"), "null", errMalformed},
	"a null id":          {toolCall("null", "{}"), "null", errMalformed},
	"a fractional id":    {toolCall("1.5", "{}"), "null", errMalformed},
	"an id that rounds":  {toolCall("9007199254740993", "{}"), "null", errMalformed},
	"two methods":        {`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call","params":{"name":"get_access"}}`, "null", errMalformed},
	"two names":          {request("1", methodCall, `{"name":"get_access","n\u0061me":"delete_experiment"}`), "1", errMalformed},
	"two arguments":      {request("1", methodCall, `{"name":"get_access","arguments":{},"arguments":{}}`), "1", errMalformed},
	"two keys in _meta":  {request("1", methodCall, `{"name":"get_access","_meta":{"a":1,"a":2}}`), "1", errMalformed},
	"an unknown method":  {request("1", marker, `{}`), "1", errNoMethod},
	"a resource":         {request("1", "resources/read", `{"uri":`+quoted+`}`), "1", errNoMethod},
	"params as a list":   {request("1", methodCall, `[`+quoted+`]`), "1", errParams},
	"an ill-typed _meta": {request("1", methodCall, `{"_meta":5,"name":"get_access","arguments":{"a":`+quoted+`}}`), "1", errParams},
	"an ill-typed name":  {request("1", methodCall, `{"name":[`+quoted+`]}`), "1", errParams},
	"oversized":          {toolCall("7", `"`+strings.Repeat(marker, 100_000)+`"`), "7", errTooLarge},
}

func wantError(t *testing.T, reply, id string, want *jsonrpc.Error) {
	t.Helper()
	var got struct {
		ID    stdjson.RawMessage
		Error jsonrpc.Error
	}
	err := stdjson.Unmarshal([]byte(reply), &got)
	if err != nil || string(got.ID) != id || got.Error.Code != want.Code || got.Error.Message != want.Message || strings.Contains(reply, marker) {
		t.Fatalf("got %.300s\nwant the id %s and %q", reply, id, want.Message)
	}
}

// FuzzEnvelope holds that the SDK would read an accepted message as we do.
func FuzzEnvelope(f *testing.F) {
	f.Add([]byte(toolCall(`"a"`, ` {"step": 0.10}`)))
	for _, bad := range badMessages {
		f.Add([]byte(bad.message[:min(len(bad.message), 300)]))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		if id := leadingID(message); id != nil && !id.IsValid() {
			t.Fatalf("the id %q is not JSON", id)
		}
		e, problem := openEnvelope(message)
		if problem != nil || e.request == nil || len(message) > maxPlain {
			return
		}
		decoded, err := jsonrpc.DecodeMessage(message)
		if err != nil {
			return // the SDK refuses it too, in its turn
		}
		r, ok := decoded.(*jsonrpc.Request)
		if !ok || r.ID != e.request.ID || r.Method != e.request.Method || !bytes.Equal(r.Params, e.request.Params) {
			t.Fatalf("we read %+v, and the SDK %+v", e.request, decoded)
		}
	})
}
