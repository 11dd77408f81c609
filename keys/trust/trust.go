// Package trust decides whom a token may be sent to: one https address, with
// its certificate verified, and through no proxy but one that the operator named (S-6).
package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	idleTimeout    = 30 * time.Second
	maxHeaderBytes = 64 << 10
)

// Why a request got no answer.
var (
	ErrUnknownCA    = errors.New("the certificate is signed by an unknown authority")
	ErrTimeout      = errors.New("no answer came in time")
	ErrBroken       = errors.New("the connection broke")
	errWrongHost    = errors.New("the certificate is for another host name")
	errCertificate  = errors.New("the certificate has expired or is not valid")
	errNoHost       = errors.New("the host name cannot be resolved")
	errNoProxy      = errors.New("the proxy cannot be reached")
	errProxyLogin   = errors.New("the proxy wants a user name and password; give them as http://USER:PASSWORD@HOST:PORT")
	errProxyRefused = errors.New("the proxy refused to connect to that address, or could not")
	errNotTLS       = errors.New("the address does not speak TLS")
)

// BaseURL checks an address, and returns it ready for a path to be appended.
func BaseURL(address string) (string, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "https" || u.Hostname() == "":
		return "", errors.New("the address must have the form https://HOST")
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return "", errors.New("the address must have no user name, query or fragment")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Transport speaks HTTP/1.1, and trusts the system's roots and those in ca, which is PEM or empty.
func Transport(ca []byte) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if len(ca) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(ca) {
			return nil, errors.New(`the CA file holds no certificate in PEM form ("-----BEGIN CERTIFICATE-----")`)
		}
		config.RootCAs = roots
	}
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConnsPerHost:    8,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
	}, nil
}

// TransportVia is Transport through a tunnel of that proxy, unless it is empty. The proxy sees only host names and TLS.
func TransportVia(proxy string, ca []byte) (*http.Transport, error) {
	transport, err := Transport(ca)
	if err != nil || proxy == "" {
		return transport, err
	}
	u, err := url.Parse(proxy)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(proxy, "?#") {
		return nil, errors.New("the proxy must have the form http://HOST:PORT or https://HOST:PORT")
	}
	transport.Proxy = http.ProxyURL(u)
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
		switch response.StatusCode {
		case http.StatusOK:
			return nil
		case http.StatusProxyAuthRequired:
			return errProxyLogin
		}
		return errProxyRefused
	}
	return transport, nil
}

// Blocked reports whether a Cause is what a network that allows only a proxy would give.
func Blocked(cause error) bool {
	return Transient(cause) || errors.Is(cause, errNoHost) || errors.Is(cause, ErrTimeout) || errors.Is(cause, errNotTLS)
}

// Cause restates a transport's error in fixed words. The error itself may
// quote the peer: a malformed header, or the names in a certificate.
func Cause(err error) error {
	timeout, _ := errors.AsType[net.Error](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errProxyLogin):
		return errProxyLogin
	case errors.Is(err, errProxyRefused):
		return errProxyRefused
	case operation != nil && operation.Op == "proxyconnect":
		return fmt.Errorf("%w: %w", errNoProxy, Cause(operation.Err))
	case has[x509.UnknownAuthorityError](err):
		return ErrUnknownCA
	case has[x509.HostnameError](err):
		return errWrongHost
	case has[*tls.CertificateVerificationError](err):
		return errCertificate
	case has[tls.RecordHeaderError](err):
		return errNotTLS
	case has[*net.DNSError](err):
		return errNoHost
	case timeout != nil && timeout.Timeout():
		return ErrTimeout
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return ErrBroken
}

// Transient reports whether an immediate retry may succeed after this Cause.
func Transient(cause error) bool {
	return errors.Is(cause, ErrBroken) || has[syscall.Errno](cause)
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
