package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glados-agent/keys"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (one, other net.Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	var conns [2]net.Conn
	for i, fd := range fds {
		f := os.NewFile(uintptr(fd), "socket")
		conns[i], err = net.FileConn(f)
		must(t, errors.Join(err, f.Close()))
		t.Cleanup(func() { _ = conns[i].Close() })
	}
	return conns[0], conns[1]
}

// start runs a client in the background, and returns where its error will come.
func start(ctx context.Context, c Client, conn net.Conn, vault *keys.Vault) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- c.Run(ctx, conn, vault, Request{Args: []string{"a private argument"}}) }()
	return ended
}

func TestACommandHasTheOperatorsStreamsAndExitCode(t *testing.T) {
	vault, text := keys.NewVault(), strings.Repeat("line\n\xff", 5000)
	ours, theirs := pair(t)
	var stdout, stderr bytes.Buffer
	ask := func(_ context.Context, q Question) (string, error) { return "answer to " + q.Title, nil }
	ended := start(t.Context(), Client{strings.NewReader(text), &stdout, &stderr, ask, nil}, ours, vault)
	s, err := Accept(t.Context(), theirs, vault)
	must(t, err)
	_, err = io.Copy(s.Stdout, s.Stdin)
	must(t, err)
	answer, err := s.Ask(Question{Title: "this"})
	must(t, err)
	_, err = io.WriteString(s.Stderr, answer)
	must(t, err)
	s.Finish(ExitCode(3))
	if err := <-ended; !errors.Is(err, ExitCode(3)) || stdout.String() != text || stderr.String() != "answer to this" {
		t.Errorf("ended with %v, %d bytes of output and %q", err, stdout.Len(), &stderr)
	}
}

func TestASignalInterruptsTheCommandWhichStillHasTheLastWord(t *testing.T) {
	vault := keys.NewVault()
	ours, theirs := pair(t)
	ctx, signal := context.WithCancel(t.Context())
	ended := start(ctx, Client{}, ours, vault)
	s, err := Accept(t.Context(), theirs, vault)
	must(t, err)
	signal()
	<-s.Context().Done()
	s.Finish(context.Cause(s.Context()))
	if err := <-ended; err == nil || err.Error() != ErrInterrupted.Error() {
		t.Errorf("ended with %v", err)
	}
}

func TestAFrozenTerminalHoldsNoEndingSession(t *testing.T) {
	vault := keys.NewVault()
	ours, theirs := pair(t)
	unread, frozen := io.Pipe()
	defer unread.Close()
	start(t.Context(), Client{Stdout: frozen}, ours, vault)
	s, err := Accept(t.Context(), theirs, vault)
	must(t, err)
	time.AfterFunc(50*time.Millisecond, func() { s.Interrupt(nil) })
	for err == nil {
		_, err = s.Stdout.Write(make([]byte, 32<<10))
	}
	if s.Finish(nil); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the write ended with %v", err)
	}
}

// strangers are the ways to show a certificate without the vault's key for that role. None checks its peer.
func strangers(t *testing.T, vault *keys.Vault, role, otherRole string) map[string]*tls.Config {
	own, err := certificate(keys.NewVault(), role)
	must(t, err)
	copied, err := certificate(vault, role)
	must(t, err)
	copied.PrivateKey = own.PrivateKey
	reflected, err := certificate(vault, otherRole)
	must(t, err)
	configs := map[string]*tls.Config{}
	for name, cert := range map[string]tls.Certificate{"another vault": own, "a copied certificate": copied, "the other role": reflected, "no certificate": {}} {
		configs[name] = &tls.Config{
			InsecureSkipVerify:   true,
			GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &cert, nil },
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
		}
	}
	return configs
}

func TestAStrangerCannotJoin(t *testing.T) {
	vault := keys.NewVault()
	for name, config := range strangers(t, vault, operatorRole, brokerRole) {
		ours, theirs := pair(t)
		go func() {
			_ = gob.NewEncoder(tls.Client(theirs, config)).Encode(message{Kind: kindRequest, Request: &Request{}})
		}()
		if _, err := Accept(t.Context(), ours, vault); !errors.Is(err, ErrStranger) {
			t.Errorf("with %s: %v", name, err)
		}
	}
}

func TestAStrangerCannotPoseAsTheBroker(t *testing.T) {
	vault := keys.NewVault()
	for name, config := range strangers(t, vault, brokerRole, operatorRole) {
		ours, theirs := pair(t)
		ended := start(t.Context(), Client{}, ours, vault)
		got, _ := tls.Server(theirs, config).Read(make([]byte, 1))
		must(t, theirs.Close())
		if err := <-ended; !errors.Is(err, ErrStranger) || got > 0 {
			t.Errorf("with %s: %v, and it was sent %d bytes", name, err, got)
		}
	}
}

// tap records what is written to it.
type tap struct {
	mu     sync.Mutex
	writes [][]byte
}

func (t *tap) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes = append(t.writes, bytes.Clone(p))
	return len(p), nil
}

func (t *tap) all() [][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.writes
}

// A go-between that ends TLS itself is a stranger to both ends. This one passes the bytes on.
func TestAGoBetweenCanNeitherReadNorType(t *testing.T) {
	var forged bytes.Buffer
	must(t, gob.NewEncoder(&forged).Encode(message{Kind: kindInput, Data: []byte("y")}))
	for name, inject := range map[string]func(lastKeys []byte) []byte{
		"keys of its own": func([]byte) []byte { return forged.Bytes() },
		"the same again":  func(lastKeys []byte) []byte { return lastKeys },
	} {
		vault := keys.NewVault()
		operator, fromOperator := pair(t)
		toBroker, broker := pair(t)
		var up, down tap
		go func() { _, _ = io.Copy(toBroker, io.TeeReader(fromOperator, &up)) }()
		go func() { _, _ = io.Copy(fromOperator, io.TeeReader(toBroker, &down)) }()
		keyboard, typist := io.Pipe()
		defer typist.Close()
		go func() { _, _ = io.WriteString(typist, "private keys") }()
		start(t.Context(), Client{Stdin: keyboard, Stdout: io.Discard}, operator, vault)
		s, err := Accept(t.Context(), broker, vault)
		must(t, err)
		_, err = io.WriteString(s.Stdout, "a private screen")
		must(t, err)
		_, err = io.ReadFull(s.Stdin, make([]byte, len("private keys")))
		must(t, err)

		if bytes.Contains(bytes.Join(append(down.all(), up.all()...), nil), []byte("private")) {
			t.Error("the go-between can read")
		}
		_, err = toBroker.Write(inject(up.all()[len(up.all())-1]))
		must(t, err)
		if n, err := s.Stdin.Read(make([]byte, 1)); n > 0 || !errors.Is(err, ErrHungUp) {
			t.Errorf("after %s: read %d bytes, %v", name, n, err)
		}
	}
}
