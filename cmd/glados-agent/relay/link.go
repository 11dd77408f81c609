// Package relay carries a command line to the broker, which runs it, and lends the
// command the streams and the terminal of the process that the operator started.
//
// An agent is the same Unix user as the operator, so the socket proves nothing.
// Each end proves over TLS that it holds the vault's key.
package relay

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"io"
	"math/big"
	"net"
	"sync"
	"syscall"
	"time"

	"glados-agent/keys"
)

var (
	// ErrStranger means that the other end did not prove that it holds the vault's key.
	ErrStranger = errors.New("the other end of the operator's socket does not hold this vault's key")
	// ErrNotTaken means that the other end left before the command began, so it can be sent again.
	ErrNotTaken = errors.New("the broker is stopping")
)

// handshakeTimeout allows for a broker that is still opening a large home.
const handshakeTimeout = 30 * time.Second

// Each end has a key of its own, so that neither can be played back to itself.
const (
	brokerRole   = "broker"
	operatorRole = "operator"
)

// certificate is the same every time for one vault and role, which lets the other end trust exactly it.
func certificate(vault *keys.Vault, role string) (tls.Certificate, error) {
	key := ed25519.NewKeyFromSeed(vault.Key("relay " + role + " v1"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{role},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func tlsConfig(vault *keys.Vault, own, other string) (*tls.Config, error) {
	ours, ourErr := certificate(vault, own)
	theirs, theirErr := certificate(vault, other)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(theirs.Leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, Certificates: []tls.Certificate{ours},
		ServerName: other, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// link is a connection whose other end has proved itself.
type link struct {
	conn net.Conn // beneath TLS, whose own Close can wait for a frozen peer
	in   *gob.Decoder

	mu  sync.Mutex
	out *gob.Encoder
}

func handshake(ctx context.Context, conn net.Conn, vault *keys.Vault, own string) (*link, error) {
	other, wrap := brokerRole, tls.Client
	if own == brokerRole {
		other, wrap = operatorRole, tls.Server
	}
	config, err := tlsConfig(vault, own, other)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, errors.New("the other end of the operator's socket does not answer"))
	defer cancel()
	secure := wrap(conn, config)
	switch err := secure.HandshakeContext(ctx); {
	case err == nil:
		return &link{conn: conn, in: gob.NewDecoder(secure), out: gob.NewEncoder(secure)}, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return nil, ErrNotTaken
	}
	return nil, ErrStranger
}

func (l *link) send(m message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Encode(m)
}

func (l *link) receive() (m message, err error) {
	err = l.in.Decode(&m)
	return m, err
}
