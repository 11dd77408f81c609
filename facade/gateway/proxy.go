package gateway

import (
	"fmt"
	"io"
	"net"
	"time"

	"glados-agent/facade/tools"
)

// ProxyAs passes the connections of a sandbox's listener on to the broker's
// socket, if they introduce themselves as agent. It returns when listener is closed.
//
// It dials for each connection, so the broker may start later or restart. The
// broker's own limits and checks apply, since it sees the same handshake and calls.
func ProxyAs(agent string, listener *net.UnixListener, socket string) {
	acceptAll(listener, func(conn *net.UnixConn) {
		upstream, err := DialUnix(socket)
		if err != nil {
			_ = conn.Close() // the gateway reports that no console is running
			return
		}
		go proxy(agent, newWire(conn), newWire(upstream))
	})
}

func proxy(agent string, client, broker *wire) {
	defer client.Close()
	defer broker.Close()
	if !broker.sameUser() {
		_ = client.send(failureFrame(0, errOtherUser))
		return
	}
	challenge, err := broker.exchange(nil)
	if err != nil {
		return
	}
	hello, err := client.exchange(&challenge)
	if err != nil {
		return
	}
	if hello.kind != kindHello || hello.label != agent {
		_, _ = broker.exchange(&frame{kind: kindFailure, label: agent}) // for the audit log
		_ = client.send(failureFrame(0, tools.Fail(tools.Denied, fmt.Sprintf("this sandbox can call only as %q; leave out the gateway's --agent", agent))))
		return
	}
	if broker.send(hello) != nil {
		return
	}
	// The broker takes one hello for a connection, so the rest needs no reading.
	go copyThenClose(broker, client)
	copyThenClose(client, broker)
}

func copyThenClose(to, from *wire) {
	if to.SetWriteDeadline(time.Time{}) == nil {
		_, _ = io.Copy(to.UnixConn, from.reader) // either end may hang up
	}
	_ = to.Close()
}
