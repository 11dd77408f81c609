package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

const (
	maxHeaderBytes = 16 << 10
	idleTimeout    = 2 * time.Minute
)

// Reasons for the audit log.
const (
	reasonHost     = "a foreign Host"
	reasonOrigin   = "a foreign Origin"
	reasonNoBearer = "no bearer"
	reasonTooLarge = "an oversized body"
)

// HTTP is MCP's streamable HTTP transport at /mcp, stateless, on loopback.
type HTTP struct {
	caller   HTTPCaller
	listener net.Listener
	server   *http.Server
	endpoint *endpoint
	stop     context.CancelFunc
	limiter  *connLimiter
	conns    sync.Map // net.Conn to *trackedConn
}

type connKey struct{}

// CheckListen accepts only a loopback address with a port.
func CheckListen(addr string) error {
	_, err := loopbackAddr(addr)
	return err
}

func loopbackAddr(addr string) (netip.AddrPort, error) {
	literal := addr
	if port, ok := strings.CutPrefix(addr, "localhost:"); ok {
		literal = "127.0.0.1:" + port // no resolver gets a say
	}
	parsed, err := netip.ParseAddrPort(literal)
	if err != nil || !parsed.Addr().IsLoopback() {
		return parsed, fmt.Errorf("cannot listen on %q: give a loopback address and a port, such as 127.0.0.1:7717", addr)
	}
	return parsed, nil
}

// ServeHTTP starts to serve at addr. A taken port wraps syscall.EADDRINUSE.
func ServeHTTP(addr string, info Info, c HTTPCaller) (*HTTP, error) {
	parsed, err := loopbackAddr(addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", parsed.String())
	if err != nil {
		return nil, fmt.Errorf("serving MCP over HTTP: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	h := &HTTP{caller: c, listener: listener, stop: stop, endpoint: newEndpoint(ctx, info), limiter: newConnLimiter()}
	h.server = &http.Server{
		Handler: http.HandlerFunc(h.serve), ConnContext: h.track, ConnState: h.untrack, DisableGeneralOptionsHandler: true,
		ReadTimeout: peerTimeout, WriteTimeout: callTimeout + 2*peerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(io.Discard, "", 0), // stderr is the console's screen, and the text may quote a request
	}
	go func() { _ = h.server.Serve(listener) }() // ends only with Close
	return h, nil
}

// Addr is the host and port that it listens on.
func (h *HTTP) Addr() string { return h.listener.Addr().String() }

// Close frees the port, ends every connection and cancels the calls in flight.
func (h *HTTP) Close() error {
	err := h.server.Close()
	h.stop()
	_ = h.listener.Close() // in case Serve has not begun
	return err
}

func (h *HTTP) track(ctx context.Context, conn net.Conn) context.Context {
	time.Sleep(h.limiter.graceLeft(time.Now())) // holds up the accept loop, so later connections wait in the kernel
	s := h.limiter.add(conn)
	if s == nil {
		h.caller.Refuse("", reasonFull) // conn is closed, so it brings no request
	}
	h.conns.Store(conn, s)
	return context.WithValue(ctx, connKey{}, s)
}

func (h *HTTP) untrack(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	if s, ok := h.conns.LoadAndDelete(conn); ok {
		h.limiter.remove(s.(*trackedConn))
	}
}

func (h *HTTP) serve(w http.ResponseWriter, r *http.Request) {
	who, ok := h.admit(w, r)
	if !ok {
		return
	}
	s := r.Context().Value(connKey{}).(*trackedConn)
	h.limiter.identify(s, who)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		h.caller.Refuse("", reasonTooLarge)
		writeJSON(w, http.StatusRequestEntityTooLarge, response{ID: leadingID(body), Error: errTooLarge}.encode())
		return
	}
	if err != nil {
		http.Error(w, "the body did not arrive whole", http.StatusBadRequest)
		return
	}
	h.endpoint.serve(w, r, body, who, func(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
		end := h.limiter.begin(s)
		if end == nil {
			h.caller.Refuse("", reasonBusy)
			return nil, errTooMany
		}
		defer end()
		ctx, cancel := context.WithTimeout(ctx, callTimeout) // its client may have gone
		defer cancel()
		return h.caller.Call(ctx, who, tool, arguments)
	})
}

// admit checks all that can be checked without the body, and answers unless the request is for MCP and may go on.
func (h *HTTP) admit(w http.ResponseWriter, r *http.Request) (who tools.Identity, ok bool) {
	switch public := siteOf(h.caller.ProtectedResource()); {
	case !isLoopbackHost(r.Host) && !public.hasHost(r.Host):
		h.caller.Refuse("", reasonHost)
		http.Error(w, "the Host must be a loopback address, or that of the policy's public_url", http.StatusForbidden)
	case public.servesMetadata(r.URL.Path):
		public.serveMetadata(w, r)
	case hasForeignOrigin(r, public.ownOrigin(r.Host)):
		h.caller.Refuse("", reasonOrigin)
		http.Error(w, "requests from web pages are refused", http.StatusForbidden)
	case !public.servesMCP(r.URL.Path):
		http.Error(w, "MCP is served at "+mcpPath, http.StatusNotFound)
	default:
		who, ok = h.authenticate(w, r, public)
	}
	if ok && r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "this server is stateless, and takes only POST", http.StatusMethodNotAllowed)
		return who, false
	}
	return who, ok
}

// authenticate answers if it refuses. What looks like one of the broker's own bearers never goes to an issuer.
func (h *HTTP) authenticate(w http.ResponseWriter, r *http.Request, public site) (who tools.Identity, ok bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	who.Bearer = sha256.Sum256([]byte(secret))
	switch {
	case !strings.EqualFold(scheme, "Bearer") || secret == "":
		h.caller.Refuse("", reasonNoBearer)
	case public.exists() && !keys.LooksLikeBearer(secret):
		return h.admitToken(w, r, public, keys.NewSecret(secret))
	case h.caller.Admit(who):
		return who, true
	}
	public.askForBearer(w)
	return who, false
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// hasForeignOrigin counts a page on another local port as foreign too.
func hasForeignOrigin(r *http.Request, own string) bool {
	origins := r.Header.Values("Origin")
	return len(origins) > 1 || len(origins) == 1 && origins[0] != own
}
