package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/tools"
)

// The SDK builds a whole session for each stateless request, which costs more
// than the rest of a call. So the plainest tool calls, which are nearly all, are
// answered here. Anything else goes to the SDK, and a test holds the two equal.

// maxPlain is too short for params to nest deeper than the SDK allows.
const maxPlain = 2000

// isPlainCall reports whether the SDK would certainly pass this request to a tool.
func isPlainCall(header http.Header, e envelope) bool {
	tool := text(e.params["name"])
	if e.request.Method != methodCall || len(e.request.Params) > maxPlain || tools.Find(tool) == nil || !hasPlainHeaders(header) {
		return false
	}
	for name := range e.params {
		if name != "name" && name != "arguments" && name != "_meta" {
			return false
		}
	}
	var meta mcp.Meta
	if e.params["_meta"] != nil && json.Unmarshal(e.params["_meta"], &meta) != nil {
		return false
	}
	switch header.Get(versionHeader) {
	case "2025-06-18", "2025-11-25":
		return meta[mcp.MetaKeyProtocolVersion] == nil
	case statelessVersion:
		return meta[mcp.MetaKeyProtocolVersion] == statelessVersion && describesClient(e.params["_meta"]) &&
			header.Get("Mcp-Method") == methodCall && header.Get("Mcp-Name") == tool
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

func (p *endpoint) direct(w http.ResponseWriter, r *http.Request, e envelope, call callFunc) {
	reply, failure := call.contained(r.Context(), text(e.params["name"]), e.params["arguments"])
	result := plainResult{Content: [1]textBlock{{"text", string(reply)}}, Structured: reply}
	if failure != nil {
		result = plainResult{Content: [1]textBlock{{"text", failure.Error()}}, IsError: true}
	}
	if r.Header.Get(versionHeader) == statelessVersion {
		result.ResultType = "complete"
		result.Meta = mcp.Meta{mcp.MetaKeyServerInfo: &mcp.Implementation{Name: serverName, Version: p.version}}
	}
	answer := response{ID: e.id}
	var err error
	if answer.Result, err = json.Marshal(result); err != nil {
		answer = response{ID: e.id, Error: errPanic}
	}
	writeJSON(w, http.StatusOK, answer.encode())
}
