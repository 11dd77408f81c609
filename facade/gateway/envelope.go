package gateway

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	methodCall       = "tools/call"
	methodCancel     = "notifications/cancelled"
	methodInitialize = "initialize"
	// maxID is the largest integer that the SDK returns unrounded.
	maxID = 1 << 53
)

// methods is all that reaches the SDK.
var methods = []string{
	methodCall, methodCancel, "tools/list", methodInitialize, "server/discover", "ping", "notifications/initialized",
	"prompts/list", "resources/list", "resources/templates/list", // empty, for clients that ask whatever is declared
}

// lenient leaves the inside of a tool's arguments for the broker to judge, and to record.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// envelope is a JSON-RPC message that has been checked before the SDK sees it.
type envelope struct {
	request *jsonrpc.Request // nil if the message needs no answer and no action
	id      jsontext.Value   // as it was written; nil for a notification
	params  object
}

// openEnvelope checks one message. Even with an error, the envelope has the id if there is a usable one.
func openEnvelope(message []byte) (envelope, *jsonrpc.Error) {
	top, problem := readObject(message)
	if problem != nil {
		return envelope{}, problem
	}
	id, ok := readID(top["id"])
	if top["method"] == nil && (top["result"] != nil || top["error"] != nil) {
		return envelope{}, nil // a response, though this server asks nothing
	}
	if !ok {
		return envelope{}, errMalformed
	}
	e, method := envelope{id: top["id"]}, text(top["method"])
	switch {
	case text(top["jsonrpc"]) != "2.0" || method == "":
		return e, errMalformed
	case e.id == nil && (!strings.HasPrefix(method, "notifications/") || !slices.Contains(methods, method)):
		return e, nil
	case !slices.Contains(methods, method):
		return e, errNoMethod
	}
	if e.params, problem = readParams(top["params"]); problem != nil && e.id == nil {
		return e, nil // not even a bad notification is answered
	} else if problem != nil {
		return e, problem
	}
	e.request = &jsonrpc.Request{ID: id, Method: method, Params: []byte(top["params"])}
	return e, nil
}

// key is the id in a form that can be compared.
func (e envelope) key() jsonrpc.ID {
	id, _ := readID(e.id)
	return id
}

// cancels returns the id of the request that this notification cancels, if any.
func (e envelope) cancels() (jsonrpc.ID, bool) {
	id, _ := readID(e.params["requestId"])
	return id, e.request.Method == methodCancel && id.IsValid()
}

// stateless reports whether the request names a version that has no handshake.
func (e envelope) stateless() bool {
	meta, _ := readObject(e.params["_meta"])
	return text(meta[mcp.MetaKeyProtocolVersion]) >= statelessVersion
}

func readID(v jsontext.Value) (jsonrpc.ID, bool) {
	if v == nil {
		return jsonrpc.ID{}, true
	}
	if v.Kind() == '"' {
		id, err := jsonrpc.MakeID(text(v))
		return id, err == nil && v.IsValid()
	}
	n, err := strconv.ParseInt(string(v), 10, 64)
	if err != nil || n > maxID || n < -maxID {
		return jsonrpc.ID{}, false
	}
	id, err := jsonrpc.MakeID(float64(n))
	return id, err == nil
}

func readParams(v jsontext.Value) (object, *jsonrpc.Error) {
	if v == nil || v.Kind() == 'n' {
		return nil, nil
	}
	if v.Kind() != '{' {
		return nil, errParams
	}
	params, problem := readObject(v)
	for name, value := range params {
		if name != "arguments" && !value.IsValid() {
			return nil, errMalformed
		}
	}
	return params, problem
}

// object holds a JSON object's members, each as it was written.
type object map[string]jsontext.Value

// readObject refuses a repeated key, where the SDK would let the last one win.
// The members are slices of data.
func readObject(data jsontext.Value) (object, *jsonrpc.Error) {
	switch {
	case !data.IsValid(lenient):
		return nil, errNotJSON
	case data.Kind() == '[':
		return nil, errBatch
	case data.Kind() != '{':
		return nil, errMalformed
	}
	members := object{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	_, _ = decoder.ReadToken() // data is valid, so no read can fail
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		if members[name] != nil {
			return nil, errMalformed
		}
		value, _ := decoder.ReadValue()
		end := int(decoder.InputOffset())
		members[name] = data[end-len(value) : end : end]
	}
	return members, nil
}

// text is a JSON string's content, and empty for any other value.
func text(v jsontext.Value) string {
	content, err := jsontext.AppendUnquote(nil, v)
	if err != nil {
		return ""
	}
	return string(content)
}

// leadingID finds the id in the start of an oversized message, if it is there,
// so that the client can match the refusal to its request.
func leadingID(start []byte) jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewReader(start), lenient)
	_, err := decoder.ReadToken()
	for err == nil {
		var name, value jsontext.Value
		name, _ = decoder.ReadValue()
		isID := text(name) == "id"
		value, err = decoder.ReadValue()
		if _, ok := readID(value); ok && isID {
			return value
		}
	}
	return nil
}
