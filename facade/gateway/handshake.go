package gateway

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

var (
	errOtherUser    = tools.Fail(tools.Denied, "the console and the gateway run as different users; ask the operator")
	errOtherVersion = tools.Fail(tools.Unsupported, "the console and the gateway are different versions of glados-agent; ask the operator to restart both")
	errBadName      = tools.Fail(tools.Denied, "the agent's name is not valid")
	errBadSignature = tools.Fail(tools.Denied, "the signature does not answer this connection's challenge")
	errOtherName    = tools.Fail(tools.Denied, "a confined agent tried to call under another name")
	errNoHello      = tools.Fail(tools.Denied, "the connection did not begin with a hello")
	// errHungUp is no refusal to record: the peer only looked whether a console runs.
	errHungUp = tools.Fail(tools.Denied, "the connection closed before its hello")
)

// sameUser asks the kernel who is at the other end.
func (w *wire) sameUser() bool {
	raw, err := w.SyscallConn()
	if err != nil {
		return false
	}
	same := false
	err = raw.Control(func(fd uintptr) {
		uid, err := peerUID(int(fd))
		same = err == nil && int(uid) == os.Geteuid()
	})
	return err == nil && same
}

// challenge is the broker's half of the handshake, up to its verdict. On a
// refusal the identity holds the claimed name, if that is a valid one.
func (w *wire) challenge() (who tools.Identity, refusal *tools.Failure) {
	if !w.sameUser() {
		return who, errOtherUser
	}
	challenge := make([]byte, challengeSize)
	_, _ = rand.Read(challenge) // never fails
	hello, err := w.exchange(&frame{kind: kindChallenge, number: protocolVersion, body: challenge})
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET):
		return who, errHungUp
	case err == nil && hello.kind == kindFailure && keys.CheckAgentName(hello.label) == nil:
		return tools.Identity{Name: hello.label}, errOtherName
	case err != nil || hello.kind != kindHello:
		return who, errNoHello
	case hello.number != protocolVersion:
		return who, errOtherVersion
	case keys.CheckAgentName(hello.label) != nil && !keys.IsMachine(hello.label):
		return who, errBadName
	}
	who.Name = hello.label
	if len(hello.body) == 0 {
		return who, nil
	}
	split := min(len(hello.body), ed25519.PublicKeySize)
	key, signature := hello.body[:split:split], hello.body[split:]
	if !keys.VerifyChallenge(key, who.Name, challenge, signature) {
		return who, errBadSignature
	}
	who.Key = key
	return who, nil
}

// introduce is the gateway's half of the handshake. The key may be nil.
func (w *wire) introduce(name string, key ed25519.PrivateKey) *tools.Failure {
	challenge, failure := w.awaitChallenge()
	if failure != nil {
		return failure
	}
	return w.hello(name, proof(key, name, challenge))
}

func (w *wire) awaitChallenge() ([]byte, *tools.Failure) {
	if !w.sameUser() {
		return nil, errOtherUser
	}
	challenge, err := w.exchange(nil)
	switch {
	case err != nil:
		return nil, errNoConsole
	case challenge.kind == kindFailure:
		return nil, failureIn(challenge)
	case challenge.kind != kindChallenge || challenge.number != protocolVersion:
		return nil, errOtherVersion
	}
	return challenge.body, nil
}

// proof is a hello's body. It is empty if there is no key.
func proof(key ed25519.PrivateKey, name string, challenge []byte) []byte {
	if key == nil {
		return nil
	}
	return slices.Concat(key.Public().(ed25519.PublicKey), keys.SignChallenge(key, name, challenge))
}

func (w *wire) hello(name string, proof []byte) *tools.Failure {
	switch verdict, err := w.exchange(&frame{kindHello, protocolVersion, name, proof}); {
	case err != nil:
		return errNoConsole
	case verdict.kind != kindWelcome:
		return failureIn(verdict)
	}
	return nil
}

// exchange sends f, unless it is nil, and waits a short time for the peer's next frame.
func (w *wire) exchange(f *frame) (frame, error) {
	if f != nil {
		if err := w.send(*f); err != nil {
			return frame{}, err
		}
	}
	if err := w.SetReadDeadline(time.Now().Add(peerTimeout)); err != nil {
		return frame{}, err
	}
	defer func() { _ = w.SetReadDeadline(time.Time{}) }() // fails only once closed
	return w.receive()
}

func failureFrame(number uint32, f *tools.Failure) frame {
	return frame{kindFailure, number, string(f.Code), []byte(f.Advice)}
}

func failureIn(f frame) *tools.Failure {
	if f.kind != kindFailure {
		return tools.ErrInternal
	}
	return tools.Fail(tools.Code(f.label), string(f.body))
}
