package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// lookupPatience is short, since a site that has a proxy may resolve no outside names.
	lookupPatience = 2 * time.Second
	maxRefusal     = 512
)

// dialDirect checks each address just as it is dialled, so a name cannot change its meaning in between.
func (p *Proxy) dialDirect(ctx context.Context, _, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return p.check(to)
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

// route returns the site's proxy for a URL, once the URL's host has passed the check, or nil to dial it directly.
func (p *Proxy) route(ctx context.Context, to *url.URL) (*url.URL, error) {
	site, err := p.site(&http.Request{URL: to})
	if site == nil || err != nil {
		return nil, err
	}
	if defaultPorts[site.Scheme] == "" {
		return nil, fmt.Errorf("the operator's proxy is of the kind %s, and must be http or https", site.Scheme)
	}
	port, err := strconv.ParseUint(cmp.Or(to.Port(), defaultPorts[to.Scheme]), 10, 16)
	if err != nil {
		return nil, refusal(fmt.Sprintf("%q is not a port", to.Port()))
	}
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	addrs, err := p.lookup(ctx, "ip", to.Hostname())
	if err != nil {
		return site, checkName(to.Hostname())
	}
	for _, addr := range addrs {
		if err := p.check(netip.AddrPortFrom(addr, uint16(port))); err != nil {
			return nil, err
		}
	}
	return site, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Tunnel asks the HTTP proxy at via for a connection to address.
func Tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if via.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPorts[via.Scheme])))
	if err != nil {
		return nil, fmt.Errorf("reaching the proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if password, _ := via.User.Password(); via.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	if err = request.Write(conn); err == nil {
		err = awaitTunnel(reader, request)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return bufferedConn{conn, reader}, nil
}

func awaitTunnel(reader *bufio.Reader, request *http.Request) error {
	answer, err := http.ReadResponse(reader, request) //nolint:bodyclose // its body is the tunnel
	if err != nil {
		return fmt.Errorf("reading the proxy's answer: %w", err)
	}
	if answer.StatusCode == http.StatusOK {
		return nil
	}
	var reason []byte
	if answer.Header.Get(ownAnswer) != "" { // a site's error page may repeat the operator's password
		reason, _ = io.ReadAll(io.LimitReader(answer.Body, maxRefusal))
	}
	return fmt.Errorf("the proxy answered %d: %s", answer.StatusCode, cmp.Or(strings.TrimSpace(string(reason)), http.StatusText(answer.StatusCode)))
}

// bufferedConn keeps what was read past the end of a header.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

func (c bufferedConn) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseWrite tells the other end that nothing more is coming.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// splice copies both ways until both ends have finished, or either has failed.
func splice(a, b net.Conn) {
	defer a.Close()
	defer b.Close()
	ended := make(chan error, 2)
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		_ = CloseWrite(to) // it may have hung up, and what it sent is still to be passed on
		ended <- err
	}
	go pass(a, b)
	go pass(b, a)
	if <-ended == nil {
		<-ended
	}
}
