package confine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"

	"glados-agent/internal/confine/egress"
)

// The sandbox has a network of its own, with only a loopback. That shuts out abstract sockets and this machine's
// servers on any kernel. Inside listens on that loopback, and Run serves the listeners from outside.

const (
	maxPorts = 32
	// firstOpenPort is the lowest on which a process without capabilities can listen.
	firstOpenPort = 1024
	// proxyVar holds the proxy's URL, like the usual variables, which a host may change for its commands.
	proxyVar = "GLADOS_AGENT_PROXY"
	loopback = "localhost,127.0.0.1,::1"
)

// checkPorts refuses what the sandbox could not listen on.
func checkPorts(ports []uint16) error {
	if len(ports) > maxPorts {
		return fmt.Errorf("--port can be given %d times at most", maxPorts)
	}
	for _, port := range ports {
		if port < firstOpenPort {
			return fmt.Errorf("--port %d: a sandbox cannot have a port below %d; move the server to a higher one", port, firstOpenPort)
		}
	}
	return nil
}

// listenOnLoopback returns the proxy's listener, and then those of the ports.
func listenOnLoopback(ports []uint16) ([]net.Listener, error) {
	var forwarded []net.Listener
	for _, port := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
		if err != nil {
			return nil, err
		}
		forwarded = append(forwarded, l)
		if l, err = net.Listen("tcp", "[::1]:"+strconv.Itoa(int(port))); err == nil { // IPv6 may be switched off
			forwarded = append(forwarded, l)
		}
	}
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	return append([]net.Listener{proxy}, forwarded...), err
}

// serveNetwork serves what listenOnLoopback returned, until the listeners are closed.
func serveNetwork(listeners []net.Listener, ports []uint16) {
	proxy := egress.New(ports)
	go proxy.Serve(listeners[0])
	for _, l := range listeners[1:] {
		go proxy.Forward(l)
	}
}

// proxyVariables send programs to the proxy. They replace the site's, which only Run uses.
func proxyVariables(proxy net.Addr) map[string]string {
	env := map[string]string{"NO_PROXY": loopback, "no_proxy": loopback, "NODE_USE_ENV_PROXY": "1"}
	for _, name := range []string{proxyVar, "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		env[name] = "http://" + proxy.String()
	}
	return env
}

// Tunnel joins the standard streams to a host's port, through the sandbox's proxy. It is ssh's ProxyCommand there.
func Tunnel(ctx context.Context, host, port string) error {
	proxy, err := url.Parse(os.Getenv(proxyVar))
	if err != nil || proxy.Host == "" {
		return errors.New("this command works only in confine's sandbox, with " + proxyVar + " set")
	}
	conn, err := egress.Tunnel(ctx, proxy, net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, os.Stdin) // a failure shows in the other direction too
		_ = egress.CloseWrite(conn)
	}()
	if _, err = io.Copy(os.Stdout, conn); ctx.Err() != nil {
		return nil // ssh ends its command with a signal
	}
	return err
}
