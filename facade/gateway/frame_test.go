package gateway

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// The bytes of version 1. To change them, raise protocolVersion.
const (
	helloBytes  = "\x02\x03\x00\x00\x00\x01\x00\x00\x00\x00ada"
	callBytes   = "\x04\x0a\x00\x00\x00\x07\x00\x00\x00\x02get_access{}"
	cancelBytes = "\x05\x00\x00\x00\x00\x07\x00\x00\x00\x00"
)

func TestFrameVectors(t *testing.T) {
	for want, f := range map[string]frame{
		helloBytes:  {kindHello, protocolVersion, "ada", nil},
		callBytes:   {kindCall, 7, tools.GetAccess, []byte("{}")},
		cancelBytes: {kind: kindCancel, number: 7},
	} {
		if got, err := f.encode(); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

// FuzzFrame holds that whatever parses encodes back to the same bytes.
func FuzzFrame(f *testing.F) {
	for _, seed := range []string{helloBytes, callBytes, cancelBytes, "\x04\xff\x00\x00\x00\x01\xff\xff\xff\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		parsed, err := readFrame(r)
		if err != nil {
			return
		}
		if again, err := parsed.encode(); err != nil || !bytes.Equal(again, data[:len(data)-r.Len()]) {
			t.Fatalf("%+v encodes as %q, %v", parsed, again, err)
		}
	})
}

// FuzzSocket sends any bytes to a real socket. The broker must end the
// connection when they end, and see no identity but the one in the hello.
func FuzzSocket(f *testing.F) {
	signedHello, _ := frame{kindHello, protocolVersion, "ada", make([]byte, 96)}.encode()
	for _, seed := range []string{"", callBytes, helloBytes + callBytes + cancelBytes + callBytes, helloBytes + helloBytes, string(signedHello) + callBytes} {
		f.Add([]byte(seed))
	}
	o := newOptions(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBroker()
		server, w := serveSocket(t, o, b), dialRaw(t, o)
		must(t, w.SetDeadline(time.Now().Add(testkit.Patience)))
		ask(t, w, nil)
		_, _ = w.Write(data) // the broker may have hung up
		_ = w.CloseWrite()
		_, _ = io.Copy(io.Discard, w)
		must(t, server.Close())
		hello, _ := readFrame(bytes.NewReader(data))
		if slices.ContainsFunc(b.received(), func(c received) bool {
			return hello.kind != kindHello || c.who.Name != hello.label || keys.CheckAgentName(c.who.Name) != nil ||
				c.who.Key != nil && !isSmallOrder(c.who.Key)
		}) {
			t.Fatalf("after the hello %+v, the broker got %+v", hello, b.received())
		}
	})
}

// isSmallOrder spots the degenerate keys, such as all zeros, for which anyone
// can sign. They prove nothing, and match no key that pair makes.
func isSmallOrder(key []byte) bool { return bytes.Count(key, []byte{0}) >= len(key)-2 }
