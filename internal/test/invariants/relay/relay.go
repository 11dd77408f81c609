// Package relay is a TLS proxy in front of a test's server, where it
// sees each request and can answer, drop or break it.
package relay

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/keys/trust"
)

// host is localhost, spelled so that net/http does not exempt it from the proxy variables.
const host = "LOCALHOST"

// Proxy is one running relay.
type Proxy struct {
	URL, CAFile string
	CA          []byte // PEM

	intercept atomic.Pointer[Intercept]
}

// Intercept handles a request. It may pass it on to the server.
type Intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Start relays to the server at address, whose root is ca, until the test ends.
func Start(tb testing.TB, address string, ca []byte) *Proxy {
	tb.Helper()
	target, err := url.Parse(address)
	must(tb, err)
	transport, err := trust.Transport(ca)
	must(tb, err)
	tb.Cleanup(transport.CloseIdleConnections)
	quiet := log.New(io.Discard, "", 0)
	upstream := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: quiet}

	f := &Proxy{CAFile: filepath.Join(tb.TempDir(), "ca.pem")}
	f.Set(nil)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// net/http closes a body once the answer begins, which would break a relay that is still reading its end.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		(*f.intercept.Load())(w, r, upstream)
	}))
	own := certificate(tb)
	web.TLS, web.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{own}}, quiet
	web.StartTLS()
	tb.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	f.URL = strings.Replace(web.URL, "127.0.0.1", host, 1)
	f.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]})
	must(tb, os.WriteFile(f.CAFile, f.CA, 0o600))
	return f
}

// Set has i handle every request from now on. With nil they all pass.
func (f *Proxy) Set(i Intercept) {
	if i == nil {
		i = func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }
	}
	f.intercept.Store(&i)
}

// Answer has h answer every request from now on, in place of the server.
func (f *Proxy) Answer(h http.HandlerFunc) {
	f.Set(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { h(w, r) })
}

func certificate(tb testing.TB) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	must(tb, err)
	template := &x509.Certificate{DNSNames: []string{strings.ToLower(host)}, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(tb, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
