package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/tools"
)

// The SDK's decoding, and over HTTP its session for each request, cost more
// than the rest of a call. So the plainest tool calls, which are nearly all, are
// answered here. Anything else goes to the SDK, and tests hold the two equal.

// maxPlain is too short for params to nest deeper than the SDK allows.
const maxPlain = 2000

// plainCall is a request that the SDK would certainly pass to a tool.
type plainCall struct {
	id, arguments jsontext.Value
	tool          string
	stateless     bool // it speaks statelessVersion
}

// plainCall returns nil for a request that the SDK must judge.
func (e envelope) plainCall(catalog tools.Catalog) *plainCall {
	if e.request == nil || e.request.Method != methodCall || len(e.request.Params) > maxPlain {
		return nil
	}
	for name := range e.params {
		if name != "name" && name != "arguments" && name != "_meta" {
			return nil
		}
	}
	var meta mcp.Meta
	if e.params["_meta"] != nil && json.Unmarshal(e.params["_meta"], &meta) != nil {
		return nil
	}
	version := meta[mcp.MetaKeyProtocolVersion]
	c := &plainCall{e.id, e.params["arguments"], text(e.params["name"]), version != nil}
	if catalog.Find(c.tool) == nil || c.stateless && (version != statelessVersion || !describesClient(e.params["_meta"])) {
		return nil
	}
	return c
}

// agreesWith reports whether the SDK would certainly accept c with these HTTP headers.
func (c *plainCall) agreesWith(header http.Header) bool {
	switch header.Get(versionHeader) {
	case "2025-06-18", "2025-11-25":
		return !c.stateless && hasPlainHeaders(header)
	case statelessVersion:
		return c.stateless && hasPlainHeaders(header) && header.Get("Mcp-Method") == methodCall && header.Get(nameHeader) == c.tool
	}
	return false
}

func hasPlainHeaders(header http.Header) bool {
	accepted := strings.Split(strings.Replace(header.Get("Accept"), ", ", ",", 1), ",")
	return header.Get("Content-Type") == "application/json" && header["Last-Event-Id"] == nil &&
		slices.Contains(accepted, "application/json") && slices.Contains(accepted, "text/event-stream")
}

// describesClient checks the fields that stand in for the handshake.
func describesClient(v jsontext.Value) bool {
	meta, _ := readObject(v)
	capabilities, info := meta[mcp.MetaKeyClientCapabilities], meta[mcp.MetaKeyClientInfo]
	return decodesAs[mcp.ClientCapabilities](capabilities) && (info == nil || decodesAs[mcp.Implementation](info))
}

func decodesAs[T any](v jsontext.Value) bool {
	return v.Kind() == '{' && json.Unmarshal(v, new(T), json.RejectUnknownMembers(true)) == nil
}

// plainResult is toolResult as the SDK would write it.
type plainResult struct {
	Content    [1]textBlock   `json:"content"`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
	IsError    bool           `json:"isError,omitzero"`
	ResultType string         `json:"resultType,omitzero"`
	Meta       mcp.Meta       `json:"_meta,omitzero"`
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// answer makes the call, and returns the JSON-RPC response.
func (c *plainCall) answer(ctx context.Context, serverVersion string, call callFunc) []byte {
	reply, failure := call.recovering(ctx, c.tool, c.arguments)
	result := plainResult{Content: [1]textBlock{{"text", string(reply)}}, Structured: reply}
	if failure != nil {
		result = plainResult{Content: [1]textBlock{{"text", failure.Error()}}, IsError: true}
	}
	if c.stateless {
		result.ResultType = "complete"
		result.Meta = mcp.Meta{mcp.MetaKeyServerInfo: &mcp.Implementation{Name: serverName, Version: serverVersion}}
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return response{ID: c.id, Error: errPanic}.encode()
	}
	return response{ID: c.id, Result: encoded}.encode()
}
