package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/tools"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	sessionHeader = "Mcp-Session-Id"
	nameHeader    = "Mcp-Name"
	// statelessVersion is the first version without a handshake. Versions are dates, and sort as text.
	statelessVersion = "2026-07-28"

	adviceOnRequests = "send one JSON-RPC request, with Content-Type: application/json, Accept: application/json, text/event-stream, " +
		"and an MCP-Protocol-Version from 2024-11-05 to " + statelessVersion
)

// endpoint answers the body of an admitted HTTP request. It checks what goes
// into the SDK, and replaces the errors that come out.
type endpoint struct {
	info Info
	sdk  http.Handler
	// ctx ends when the listener closes.
	ctx      context.Context
	inFlight inFlight
}

type callKey struct{}

func newEndpoint(ctx context.Context, info Info) *endpoint {
	server := newServer(info, func(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
		return ctx.Value(callKey{}).(callFunc)(ctx, tool, arguments)
	})
	// No tool reports progress, so an event stream would carry only the one reply.
	// The listener has checked the Host, which may be the public one.
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true}
	return &endpoint{info: info, ctx: ctx, sdk: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)}
}

func (p *endpoint) serve(w http.ResponseWriter, r *http.Request, body []byte, who tools.Identity, call callFunc) {
	decodeName(r.Header)
	m := openMessage(body)
	if m.problem == errBatch && r.Header.Get(versionHeader) < noBatchesFrom {
		if batch := openBatch(body); batch != nil {
			p.serveBatch(w, r, batch, who, call)
			return
		}
	}
	p.serveMessage(w, r, m, who, call)
}

// decodeName undoes the base64 in which a client may send Mcp-Name. Bad base64 stays, and then matches no tool.
func decodeName(header http.Header) {
	encoded, begins := strings.CutPrefix(header.Get(nameHeader), "=?base64?")
	if encoded, ends := strings.CutSuffix(encoded, "?="); begins && ends {
		if name, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			header.Set(nameHeader, string(name))
		}
	}
}

func (p *endpoint) serveBatch(w http.ResponseWriter, r *http.Request, batch []message, who tools.Identity, call callFunc) {
	held := make([]*heldResponse, len(batch))
	var members sync.WaitGroup
	for i, m := range batch {
		held[i] = newHeldResponse()
		members.Go(func() { p.serveMessage(held[i], r, m, who, call) })
	}
	members.Wait()
	var answers [][]byte
	for _, h := range held {
		if h.header.Get("Content-Type") == "application/json" {
			answers = append(answers, h.Bytes())
		} else if h.status >= http.StatusBadRequest { // the headers are at fault
			http.Error(w, adviceOnRequests, h.status)
			return
		}
	}
	if answers == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	writeJSON(w, http.StatusOK, joinAnswers(answers))
}

// serveMessage follows each version's rule for cancelling: a stateless client
// hangs up, while one with a handshake sends a notification, and may hang up for other reasons.
func (p *endpoint) serveMessage(w http.ResponseWriter, r *http.Request, m message, who tools.Identity, call callFunc) {
	key := func(id jsonrpc.ID) requestKey { return requestKey{clientOf(who), r.Header.Get(sessionHeader), id} }
	switch {
	case m.problem != nil:
		writeJSON(w, statusOf(m.problem, r), response{ID: m.id, Error: m.problem}.encode())
	case m.request == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.id == nil:
		if id, ok := m.cancels(); ok {
			p.inFlight.cancel(key(id))
		}
		w.WriteHeader(http.StatusAccepted)
	case r.Header.Get(versionHeader) >= statelessVersion:
		p.answer(r.Context(), w, r, m, call)
	default:
		if m.request.Method == methodInitialize {
			w.Header().Set(sessionHeader, rand.Text())
		}
		ctx, end := p.inFlight.add(p.ctx, key(m.request.ID))
		defer end()
		p.answer(ctx, w, r, m, call)
	}
}

func (p *endpoint) answer(ctx context.Context, w http.ResponseWriter, r *http.Request, m message, call callFunc) {
	var status int
	var reply []byte
	if plain := m.plainCall(p.info.Catalog); plain != nil && plain.agreesWith(r.Header) {
		status, reply = http.StatusOK, plain.answer(ctx, p.info.Version, call)
	} else {
		status, reply = p.viaSDK(ctx, r, m.text, call)
	}
	switch {
	case wasCancelled(ctx): // an event stream may end without a response, and a JSON body may not
		w.Header().Set("Content-Type", "text/event-stream")
	case reply == nil:
		http.Error(w, adviceOnRequests, max(status, http.StatusBadRequest))
	default:
		writeJSON(w, status, reply)
	}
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

// viaSDK returns no reply if the SDK gave no JSON-RPC response.
func (p *endpoint) viaSDK(ctx context.Context, r *http.Request, body []byte, call callFunc) (status int, reply []byte) {
	// The SDK does not always pass a cancellation on to the handler, so the call runs under the request's own context.
	r = r.Clone(context.WithValue(ctx, callKey{}, callFunc(func(_ context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
		return call(ctx, tool, arguments)
	})))
	r.Header.Del(sessionHeader)
	r.Body = io.NopCloser(bytes.NewReader(body))
	held := newHeldResponse()
	p.sdk.ServeHTTP(held, r)
	var given response
	if json.Unmarshal(held.Bytes(), &given, lenient) != nil {
		return held.status, nil
	}
	if given.Error != nil {
		given.Error = fixedError(given.Error)
	}
	return held.status, given.encode()
}

// heldResponse keeps what the SDK writes from the client until it has been checked.
type heldResponse struct {
	bytes.Buffer
	header http.Header
	status int
}

func newHeldResponse() *heldResponse {
	return &heldResponse{header: http.Header{}, status: http.StatusOK}
}

func (h *heldResponse) Header() http.Header { return h.header }

func (h *heldResponse) WriteHeader(status int) { h.status = status }

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has gone
}
