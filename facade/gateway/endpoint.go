package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/tools"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	// statelessVersion is the first version without a handshake. Versions are dates, and sort as text.
	statelessVersion = "2026-07-28"
	maxBatch         = 16

	adviceOnRequests = "send one JSON-RPC request, with Content-Type: application/json, Accept: application/json, text/event-stream, " +
		"and an MCP-Protocol-Version from 2024-11-05 to " + statelessVersion
)

// endpoint answers the body of an admitted HTTP request. It checks what goes
// into the SDK, and replaces the errors that come out.
type endpoint struct {
	info Info
	sdk  http.Handler
}

type callKey struct{}

func newEndpoint(info Info) *endpoint {
	server := newServer(info, func(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
		return ctx.Value(callKey{}).(callFunc)(ctx, tool, arguments)
	})
	// No tool reports progress, so an event stream would carry only the one reply.
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	return &endpoint{info, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)}
}

func (p *endpoint) serve(w http.ResponseWriter, r *http.Request, body []byte, call callFunc) {
	e, problem := openEnvelope(body)
	switch plain := e.plainCall(p.info.Catalog); {
	case problem == errBatch && isSoundBatch(body):
		p.viaSDK(w, r, body, call)
	case problem != nil:
		writeJSON(w, statusOf(problem, r), response{ID: e.id, Error: problem}.encode())
	case e.request == nil:
		w.WriteHeader(http.StatusAccepted)
	case plain != nil && plain.agreesWith(r.Header):
		writeJSON(w, http.StatusOK, plain.answer(r.Context(), p.info.Version, call))
	default:
		p.viaSDK(w, r, body, call)
	}
}

// isSoundBatch checks each message of a batch, which the SDK takes from clients of 2025-03-26 and before.
func isSoundBatch(body []byte) bool {
	var messages []jsontext.Value
	if json.Unmarshal(body, &messages, lenient) != nil || len(messages) == 0 || len(messages) > maxBatch {
		return false
	}
	ids := map[jsonrpc.ID]bool{}
	for _, message := range messages {
		e, problem := openEnvelope(message)
		if problem != nil || e.request == nil || ids[e.request.ID] {
			return false
		}
		ids[e.request.ID] = e.id != nil
	}
	return true
}

// statusOf keeps 404 from older clients, which take it for a lost session.
func statusOf(problem *jsonrpc.Error, r *http.Request) int {
	switch {
	case problem != errNoMethod:
		return http.StatusBadRequest
	case r.Header.Get(versionHeader) >= statelessVersion:
		return http.StatusNotFound
	}
	return http.StatusOK
}

func (p *endpoint) viaSDK(w http.ResponseWriter, r *http.Request, body []byte, call callFunc) {
	r = r.WithContext(context.WithValue(r.Context(), callKey{}, call))
	r.Body = io.NopCloser(bytes.NewReader(body))
	held := &heldResponse{header: http.Header{}, status: http.StatusOK}
	p.sdk.ServeHTTP(held, r)
	if held.Len() == 0 {
		w.WriteHeader(held.status)
	} else if reply, ok := withFixedErrors(held.Bytes()); ok {
		writeJSON(w, held.status, reply)
	} else {
		http.Error(w, adviceOnRequests, max(held.status, http.StatusBadRequest))
	}
}

// withFixedErrors rewrites a response, or a batch of them. It is false for anything else.
func withFixedErrors(body jsontext.Value) ([]byte, bool) {
	if body.Kind() == '[' {
		var batch []jsontext.Value
		ok := json.Unmarshal(body, &batch, lenient) == nil
		for i := 0; ok && i < len(batch); i++ {
			batch[i], ok = withFixedErrors(batch[i])
		}
		fixed, err := json.Marshal(batch)
		return fixed, ok && err == nil
	}
	var r response
	if json.Unmarshal(body, &r, lenient) != nil {
		return nil, false
	}
	if r.Error != nil {
		r.Error = fixedError(r.Error)
	}
	return r.encode(), true
}

// heldResponse keeps what the SDK writes from the client until it has been checked.
type heldResponse struct {
	bytes.Buffer
	header http.Header
	status int
}

func (h *heldResponse) Header() http.Header { return h.header }

func (h *heldResponse) WriteHeader(status int) { h.status = status }

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has gone
}
