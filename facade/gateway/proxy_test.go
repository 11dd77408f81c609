package gateway

import (
	"path/filepath"
	"testing"

	"glados-agent/facade/tools"
)

// behindProxy returns o as a sandbox of that name has it.
func behindProxy(tb testing.TB, o Options, agent string) Options {
	socket := o.Socket
	o.Socket = filepath.Join(filepath.Dir(socket), "sandbox.sock")
	listener, err := ListenUnix(o.Socket)
	must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	go ProxyAs(agent, listener, socket)
	return o
}

func TestTheProxyRefusesAndRecordsAnotherName(t *testing.T) {
	o, b := newOptions(t), newBroker()
	serveSocket(t, o, b)
	session := connect(t, stdioTransport(t, behindProxy(t, o, "bob")), "")
	wantText(t, callTool(t.Context(), session, tools.GetAccess, "{}"), `can call only as "bob"`)
	b.wantRefusal(t, "bob", errOtherName.Advice)
	b.wantNoCalls(t)
}

func TestTheProxyTakesNoSecondHello(t *testing.T) {
	o, b := newOptions(t), newBroker()
	serveSocket(t, o, b)
	w := dialRaw(t, behindProxy(t, o, "bob"))
	if failure := w.introduce("bob", nil); failure != nil {
		t.Fatal(failure)
	}
	_, _ = w.Write([]byte(helloBytes + callBytes))
	b.wantRefusal(t, "bob", reasonBadFrame)
	b.wantNoCalls(t)
}

func BenchmarkCall(b *testing.B) {
	o := newOptions(b)
	serveSocket(b, o, newBroker())
	for name, o := range map[string]Options{"direct": o, "proxied": behindProxy(b, o, o.Agent)} {
		b.Run(name, func(b *testing.B) {
			r := newRelay(o)
			defer r.close()
			for b.Loop() {
				if _, failure := r.call(b.Context(), tools.GetAccess, nil); failure != nil {
					b.Fatal(failure)
				}
			}
		})
	}
}
