package gateway

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"time"
)

// The socket's protocol is a stream of frames:
//
//	kind (1 byte) | label's length (1) | number (4) | body's length (4) | label | body
//
// Integers are big-endian. The broker sends a challenge, the gateway a hello,
// and the broker a welcome or a failure. Then calls and their answers overlap freely.
// In place of a hello that it refuses, a sandbox's proxy sends a failure labelled with the sandbox's name.
const (
	protocolVersion = 1
	headerSize      = 10
	challengeSize   = 32
)

type kind byte

const (
	kindChallenge kind = iota + 1 // number: version; body: random bytes
	kindHello                     // number: version; label: agent; body: empty, or public key and signature
	kindWelcome
	kindCall    // number: the call's, chosen by the gateway; label: tool; body: arguments
	kindCancel  // number: the call's
	kindReply   // number: the call's; body: JSON
	kindFailure // number: the call's; label: code; body: advice
)

type frame struct {
	kind   kind
	number uint32
	label  string
	body   []byte
}

var errBadFrame = errors.New("malformed frame")

func (f frame) encode() ([]byte, error) {
	if len(f.label) > math.MaxUint8 || len(f.body) > maxMessage {
		return nil, errBadFrame
	}
	data := make([]byte, 0, headerSize+len(f.label)+len(f.body))
	data = append(data, byte(f.kind), byte(len(f.label)))
	data = binary.BigEndian.AppendUint32(data, f.number)
	data = binary.BigEndian.AppendUint32(data, uint32(len(f.body)))
	return append(append(data, f.label...), f.body...), nil
}

func readFrame(r io.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	k, labelSize, bodySize := kind(header[0]), uint32(header[1]), binary.BigEndian.Uint32(header[6:])
	if k < kindChallenge || k > kindFailure || bodySize > maxMessage {
		return frame{}, errBadFrame
	}
	rest := make([]byte, labelSize+bodySize)
	if _, err := io.ReadFull(r, rest); err != nil {
		return frame{}, err
	}
	return frame{k, binary.BigEndian.Uint32(header[2:]), string(rest[:labelSize]), rest[labelSize:]}, nil
}

// wire is one end of a socket connection. One goroutine reads; any may write.
type wire struct {
	*net.UnixConn
	reader  *bufio.Reader
	writing sync.Mutex
}

func newWire(conn *net.UnixConn) *wire { return &wire{UnixConn: conn, reader: bufio.NewReader(conn)} }

func (w *wire) receive() (frame, error) { return readFrame(w.reader) }

// send writes one frame. After an error the peer does not have the whole
// frame and never will, since the connection is closed.
func (w *wire) send(f frame) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	data, err := f.encode()
	if err == nil {
		err = w.SetWriteDeadline(time.Now().Add(peerTimeout))
	}
	if err == nil {
		_, err = w.Write(data)
	}
	if err != nil {
		_ = w.Close()
	}
	return err
}
