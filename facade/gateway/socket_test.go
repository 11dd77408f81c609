package gateway

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

func dialRaw(tb testing.TB, o Options) *wire {
	tb.Helper()
	conn, err := DialUnix(o.Socket)
	must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return newWire(conn)
}

func dialAs(tb testing.TB, o Options, name string) *wire {
	tb.Helper()
	w := dialRaw(tb, o)
	if failure := w.introduce(name, nil); failure != nil {
		tb.Fatal(failure)
	}
	return w
}

func ask(tb testing.TB, w *wire, f *frame) frame {
	tb.Helper()
	answer, err := w.exchange(f)
	must(tb, err)
	return answer
}

func wantClosed(t *testing.T, w *wire) {
	t.Helper()
	if f, err := w.exchange(nil); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection is still open: %+v, %v", f, err)
	}
}

func TestSocketIsPrivateAndKeepsItsFolder(t *testing.T) {
	o := newOptions(t)
	folder := filepath.Dir(o.Socket)
	stale, err := ListenUnix(o.Socket) // as after a crash
	must(t, errors.Join(err, stale.Close(), os.Chmod(folder, 0o755)))
	before, _ := os.Stat(folder)
	server := serveSocket(t, o, newBroker())
	socket, _ := os.Stat(o.Socket)
	must(t, server.Close())
	after, _ := os.Stat(folder)
	if socket.Mode() != fs.ModeSocket|0o600 || after.Mode().Perm() != 0o700 || !os.SameFile(before, after) {
		t.Fatalf("the socket was %v and the folder is %v", socket.Mode(), after.Mode())
	}
	must(t, os.Remove(folder)) // so it is empty
	must(t, os.Symlink(t.TempDir(), folder))
	_, err = ServeSocket(o.Socket, newBroker())
	wantText(t, fmt.Sprint(err), "not a link")
}

func TestLongHome(t *testing.T) {
	o := newOptions(t)
	o.Socket = filepath.Join(t.TempDir(), strings.Repeat("long", 50), "run", "agent.sock")
	serveSocket(t, o, newBroker())
	wantText(t, callTool(t.Context(), connect(t, stdioTransport(t, o), ""), tools.GetAccess, "{}"), `"got"`)
}

func TestHandshakeRefusals(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	_, otherKey, _ := ed25519.GenerateKey(nil)
	hello := func(name string, signature []byte) frame {
		return frame{kindHello, protocolVersion, name, slices.Concat([]byte(public), signature)}
	}
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	first := dialRaw(t, o)
	recorded := hello("ada", keys.SignChallenge(private, "ada", ask(t, first, nil).body))
	if verdict := ask(t, first, &recorded); verdict.kind != kindWelcome {
		t.Fatalf("a good signature got %+v", verdict)
	}

	for what, c := range map[string]struct {
		hello func(challenge []byte) frame
		name  string
		want  *tools.Failure
	}{
		"replayed":        {func([]byte) frame { return recorded }, "ada", errBadSignature},
		"another key":     {func(c []byte) frame { return hello("bob", keys.SignChallenge(otherKey, "bob", c)) }, "bob", errBadSignature},
		"another name":    {func(c []byte) frame { return hello("cy", keys.SignChallenge(private, "ada", c)) }, "cy", errBadSignature},
		"no signature":    {func([]byte) frame { return hello("di", nil) }, "di", errBadSignature},
		"a short key":     {func([]byte) frame { return frame{kindHello, protocolVersion, "ed", []byte{1}} }, "ed", errBadSignature},
		"a bad name":      {func([]byte) frame { return frame{kindHello, protocolVersion, "../\x1b", nil} }, "", errBadName},
		"no name":         {func([]byte) frame { return frame{kindHello, protocolVersion, "", nil} }, "", errBadName},
		"another version": {func([]byte) frame { return frame{kindHello, protocolVersion + 1, "ada", nil} }, "", errOtherVersion},
		"a call at once":  {func([]byte) frame { return frame{kindCall, protocolVersion, tools.GetAccess, nil} }, "", errNoHello},
	} {
		t.Run(what, func(t *testing.T) {
			w := dialRaw(t, o)
			if got := failureIn(ask(t, w, new(c.hello(ask(t, w, nil).body)))); *got != *c.want {
				t.Fatalf("got %v", got)
			}
			_ = w.send(frame{kindCall, 1, tools.GetAccess, nil})
			wantClosed(t, w)
			b.wantRefusal(t, c.name, c.want.Advice)
			b.wantNoCalls(t)
		})
	}
}

func TestTheSocketCarriesOnlyCalls(t *testing.T) {
	encode := func(f frame) []byte { data, _ := f.encode(); return data }
	waiting := encode(frame{kindCall, 1, tools.GetAccess, []byte(doWait)})
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	for name, data := range map[string][]byte{
		"second-hello":  encode(frame{kindHello, protocolVersion, "bob", nil}),
		"reply":         encode(frame{kind: kindReply}),
		"text":          []byte("GET / HTTP/1.1\r\n\r\n"),
		"oversized":     {byte(kindCall), 0, 0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff},
		"number-in-use": slices.Concat(waiting, waiting),
	} {
		w := dialAs(t, o, name)
		_, err := w.Write(data)
		must(t, err)
		wantClosed(t, w)
		b.wantRefusal(t, name, reasonBadFrame)
		b.wantWaiting(t, 0)
	}
}

func TestASilentPeerIsDropped(t *testing.T) {
	t.Parallel()
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	dialRaw(t, o)
	deaf := dialAs(t, o, "deaf")
	must(t, deaf.send(frame{kindCall, 0, tools.GetAccess, []byte(doWait)}))
	b.wantWaiting(t, 1)
	for i := range uint32(maxAgentCalls / 2) { // more replies than the socket's buffer holds
		must(t, deaf.send(frame{kindCall, i + 1, tools.GetAccess, bytes.Repeat([]byte("a"), tools.MaxArguments)}))
	}
	b.wantRefusal(t, "", errNoHello.Advice)
	b.wantWaiting(t, 0)
}

func TestOneAgentCannotTakeEveryCall(t *testing.T) {
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	for range maxAgentCalls {
		must(t, dialAs(t, o, "greedy").send(frame{kindCall, 1, tools.ReadArtifact, []byte(doWait)}))
	}
	b.wantWaiting(t, maxAgentCalls)
	call := &frame{kindCall, 1, tools.GetAccess, nil}
	if got := failureIn(ask(t, dialAs(t, o, "greedy"), call)); *got != *errTooMany {
		t.Fatalf("got %v", got)
	}
	b.wantRefusal(t, "greedy", reasonBusy)
	if got := ask(t, dialAs(t, o, "modest"), call); got.kind != kindReply {
		t.Fatalf("another agent got %+v", got)
	}
}

func TestOneAgentCannotTakeEveryConnection(t *testing.T) {
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	early, busy := dialAs(t, o, "early"), dialAs(t, o, "greedy")
	must(t, busy.send(frame{kindCall, 1, tools.ReadArtifact, []byte(doWait)}))
	b.wantWaiting(t, 1)
	idle := dialAs(t, o, "greedy")
	for range maxConnections {
		dialAs(t, o, "greedy")
	}
	wantClosed(t, idle)
	for _, w := range []*wire{early, busy, dialAs(t, o, "late")} {
		if got := ask(t, w, &frame{kindCall, 2, tools.GetAccess, nil}); got.kind != kindReply {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestManyNamesCannotTakeEveryCall(t *testing.T) {
	r := newConnLimiter()
	begin := func(name string) func() {
		s := r.add(io.NopCloser(nil))
		defer r.remove(s)
		r.identify(s, tools.Identity{Name: name})
		return r.begin(s)
	}
	var ends []func()
	for i := range maxCalls {
		ends = append(ends, begin(fmt.Sprint(i%100)))
	}
	if begin("1") != nil {
		t.Fatal("a busy name got a call past the bound")
	}
	for _, end := range append(ends, begin("newcomer")) {
		end()
	}
	if r.total != 0 || len(r.calls) != 0 {
		t.Fatalf("%d calls of %d parties are left", r.total, len(r.calls))
	}
}
