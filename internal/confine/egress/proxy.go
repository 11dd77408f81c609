// Package egress is a sandbox's only way to the network: an HTTP proxy that
// reaches other machines, and of this one only the ports that the operator opens.
package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 64 << 10
	acceptPause    = 50 * time.Millisecond
	// ownAnswer is the header that marks an error as this proxy's own.
	ownAnswer = "X-Glados-Agent-Proxy"
)

// silent drops the HTTP library's remarks, which would land on the agent's screen.
var silent = log.New(io.Discard, "", 0)

// Proxy serves one sandbox.
type Proxy struct {
	check  func(netip.AddrPort) error
	site   func(*http.Request) (*url.URL, error) // the site's own proxy, if it has one
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

	direct, chained http.Transport
}

// New returns a proxy that opens the given ports of this machine. It obeys this process's proxy variables.
func New(ports []uint16) *Proxy {
	p := &Proxy{site: http.ProxyFromEnvironment, lookup: net.DefaultResolver.LookupNetIP}
	p.check = func(to netip.AddrPort) error {
		own, err := ownAddresses()
		if err != nil {
			return err
		}
		return checkAddress(to, own, ports)
	}
	p.direct = http.Transport{DialContext: p.dialDirect, DisableCompression: true, IdleConnTimeout: time.Minute}
	p.chained = http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return p.site(r) }, DisableCompression: true, IdleConnTimeout: time.Minute,
	}
	return p
}

// Serve answers proxy requests until the listener is closed.
func (p *Proxy) Serve(l net.Listener) {
	server := http.Server{Handler: http.HandlerFunc(p.handle), ReadHeaderTimeout: headerTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: silent}
	_ = server.Serve(l) // it fails only once the listener is closed
}

// Forward passes each connection on to the listener's own port on this machine's loopback, until the listener is closed.
func (p *Proxy) Forward(l net.Listener) {
	_, port, _ := net.SplitHostPort(l.Addr().String())
	for {
		switch client, err := l.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause) // as when descriptors run out
		default:
			go p.forward(client, port)
		}
	}
}

func (p *Proxy) forward(client net.Conn, port string) {
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		if server, err := p.dialDirect(context.Background(), "tcp", net.JoinHostPort(loopback, port)); err == nil {
			splice(client, server)
			return
		}
	}
	_ = client.Close()
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	to := *r.URL
	if r.Method == http.MethodConnect {
		to.Scheme = "https" // so HTTPS_PROXY applies
	}
	if defaultPorts[to.Scheme] == "" || to.Hostname() == "" {
		fail(w, r, refusal("this is a proxy: it takes CONNECT HOST:PORT, or a whole http URL"))
		return
	}
	if strings.EqualFold(r.Method, http.MethodTrace) { // a site's proxy would echo the request, with the operator's password
		fail(w, r, refusal("TRACE is not passed on"))
		return
	}
	site, err := p.route(r.Context(), &to)
	switch {
	case err != nil:
		fail(w, r, err)
	case r.Method == http.MethodConnect:
		p.connect(w, r, site)
	default:
		relay := httputil.ReverseProxy{Transport: &p.direct, FlushInterval: -1, ErrorLog: silent, ErrorHandler: fail}
		relay.Rewrite = func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery } // even one that Go cannot parse
		if site != nil {
			relay.Transport, relay.ModifyResponse = &p.chained, hideLoginPage
		}
		relay.ServeHTTP(w, r)
	}
}

func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, site *url.URL) {
	ctx := context.WithoutCancel(r.Context()) // a client that has finished sending still wants the answer
	var server net.Conn
	var err error
	if site != nil {
		server, err = Tunnel(ctx, site, r.URL.Host)
	} else {
		server, err = p.dialDirect(ctx, "tcp", r.URL.Host)
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = server.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // if the client has gone, splice ends
	splice(bufferedConn{client, buffered}, server)
}

// hideLoginPage drops what a site's proxy says of a wrong password, which may repeat the operator's.
func hideLoginPage(answer *http.Response) error {
	if answer.StatusCode == http.StatusProxyAuthRequired {
		return errors.New("the operator's proxy answered " + answer.Status)
	}
	return nil
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if refused, ok := errors.AsType[refusal](err); ok {
		status, err = http.StatusForbidden, refused
	}
	w.Header().Set(ownAnswer, "1")
	http.Error(w, "glados-agent confine: "+err.Error(), status)
}
