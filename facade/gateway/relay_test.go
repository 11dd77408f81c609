package gateway

import (
	"context"
	"crypto/ed25519"
	"os"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

func TestFindsTheConsoleByItself(t *testing.T) {
	o := newOptions(t)
	s := connect(t, stdioTransport(t, o), "")
	for range 3 {
		wantText(t, callTool(t.Context(), s, tools.GetAccess, "{}"), errNoConsole.Error())
		b := newBroker()
		server := serveSocket(t, o, b)
		wantText(t, callTool(t.Context(), s, sweeps.StartExperiment, "{}"), `"got"`)
		if who := b.last().who; who.Name != o.Agent || who.Key != nil {
			t.Fatalf("the broker saw %+v", who)
		}
		must(t, server.Close())
		wantText(t, callTool(t.Context(), s, sweeps.StartExperiment, "{}"), errNoConsole.Error())
	}
}

func TestARestartBetweenCallsGoesUnnoticed(t *testing.T) {
	o := newOptions(t)
	r := newRelay(o)
	defer r.close()
	for range 100 {
		b := newBroker()
		server := serveSocket(t, o, b)
		if _, failure := r.call(t.Context(), sweeps.StartExperiment, nil); failure != nil || len(b.received()) != 1 {
			t.Fatalf("got %v after %d calls", failure, len(b.received()))
		}
		must(t, server.Close())
	}
}

func TestALostCallIsNeverSentAgain(t *testing.T) {
	for _, tool := range catalog.Tools {
		b, o := newBroker(), newOptions(t)
		serveSocket(t, o, b)
		r := newRelay(o)
		l, _ := r.connected(t.Context())
		answer := make(chan *tools.Failure)
		go func() {
			_, failure := r.call(t.Context(), tool.Name, []byte(doWait))
			answer <- failure
		}()
		b.wantWaiting(t, 1)
		must(t, l.wire.Close()) // the console is still there to take a repeat
		want := map[bool]tools.Code{true: tools.ConsoleNotRunning, false: tools.OutcomeUnknown}[tool.ReadOnly]
		if got := <-answer; got.Code != want || len(b.received()) != 1 {
			t.Errorf("%s: got %v after %d calls, want %s after one", tool.Name, got, len(b.received()), want)
		}
		b.wantWaiting(t, 0)
	}
}

func TestNoticesANewKeyWithoutDroppingCalls(t *testing.T) {
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	s := connect(t, stdioTransport(t, o), "")
	earlier := inBackground(t.Context(), s, tools.ReadArtifact, doWait)
	b.wantWaiting(t, 1)
	for range 2 {
		public, private, _ := ed25519.GenerateKey(nil)
		must(t, keys.SaveAgentKey(o.KeyFile+".new", private))
		must(t, os.Rename(o.KeyFile+".new", o.KeyFile))
		if callTool(t.Context(), s, tools.GetAccess, "{}"); !public.Equal(b.last().who.Key) {
			t.Fatalf("the broker saw %+v", b.last().who)
		}
	}
	must(t, os.Remove(o.KeyFile))
	if callTool(t.Context(), s, tools.GetAccess, "{}"); b.last().who.Key != nil {
		t.Fatal("a removed key was still used")
	}
	close(b.release)
	wantText(t, <-earlier, `"got"`)
}

func TestABrokenKeyIsNotPassedOver(t *testing.T) {
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	must(t, os.WriteFile(o.KeyFile, []byte(marker), 0o600))
	if _, failure := newRelay(o).call(t.Context(), tools.GetAccess, nil); failure != errBadKey {
		t.Fatalf("got %v", failure)
	}
	b.wantNoCalls(t)
}

func TestAConsoleThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first *frame
		want  *tools.Failure
	}{
		"another version": {&frame{kind: kindChallenge, number: protocolVersion + 1}, errOtherVersion},
		"silent":          {nil, errNoConsole},
	} {
		o := newOptions(t)
		listener, err := ListenUnix(o.Socket)
		must(t, err)
		context.AfterFunc(t.Context(), func() { _ = listener.Close() })
		go func() {
			if conn, err := listener.AcceptUnix(); err == nil && c.first != nil {
				_ = newWire(conn).send(*c.first)
			} else if err == nil {
				context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			}
		}()
		if _, failure := newRelay(o).call(t.Context(), sweeps.StartExperiment, nil); failure != c.want {
			t.Errorf("%s: got %v", name, failure)
		}
	}
}

func TestOversizedArgumentsReachTheBrokersOwnCheck(t *testing.T) {
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	arguments := `"` + strings.Repeat("a", tools.MaxArguments) + `"`
	inBackground(t.Context(), connect(t, stdioTransport(t, o), ""), tools.GetAccess, arguments)
	testkit.Eventually(t, "the call", func() bool { return len(b.received()) == 1 && b.last().arguments == arguments })
}
