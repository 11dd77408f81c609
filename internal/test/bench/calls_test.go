package bench

import (
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/testkit"
)

// serveBundle starts a broker with one bundle, and connects to it both ways.
func serveBundle(b *testing.B) (stdio, http *client) {
	s := newFixture(b)
	bearer := run(b, s.Command("token", "web"))
	url := s.serve("--stage", addNums).URL
	return s.agent(), overHTTP(b, url, bearer)
}

func compareCalls(transport string, ours, baseline *client, against string, t target) {
	compare("list_bundles over "+transport, 15, warmUp(ours.caller(sweeps.ListBundles, `{}`)), warmUp(baseline.echo), against, t)
}

// BenchmarkCalls compares a read through gateway, broker and audit with an echo that has none of them.
func BenchmarkCalls(b *testing.B) {
	echo := buildEcho(b)
	stdio, http := serveBundle(b)
	compareCalls("stdio", stdio, overStdio(b, exec.Command(echo)), "bare go-sdk", atMost(4))
	compareCalls("HTTP", http, overHTTP(b, serveEcho(b, echo), ""), "bare go-sdk", atMost(1.25))
	compareCalls("HTTP", http, overHTTP(b, serveEcho(b, echo, "-proxy"), ""), "go-sdk proxy", atMost(0.5))
}

// BenchmarkSupergateway compares the same read with an echo behind a proxy that runs on Node.
func BenchmarkSupergateway(b *testing.B) {
	if !*withProxy {
		skip(b, "-proxy is off")
	}
	echo := buildEcho(b)
	stdio, http := serveBundle(b)
	compareCalls("stdio", stdio, overStdio(b, supergateway(b, "--streamableHttp", serveEcho(b, echo))), "supergateway", atMost(0.5))
	compareCalls("HTTP", http, proxyOverHTTP(b, echo), "supergateway", atMost(0.5))
}

func (c *client) echo() { c.expect("hello", "echo", `{"text":"hello"}`) }

// warmUp gives Node's compiler the calls that it needs to reach full speed.
func warmUp(call func()) sample {
	burst(3000, call)()
	return burst(200, call)
}

func BenchmarkGatewayStart(b *testing.B) {
	s, echo := newFixture(b), buildEcho(b)
	s.serve()
	untilListed := func(cmd *exec.Cmd) time.Duration {
		defer stop(cmd)
		return timed(func() { overStdio(b, cmd).request("tools/list", "{}", "inputSchema") })()
	}
	compare("Gateway start to tools/list", 51,
		func() time.Duration { return untilListed(s.gateway()) },
		func() time.Duration { return untilListed(exec.Command(echo)) }, "bare go-sdk", atMost(4))

	gateway := s.gateway()
	agent := overStdio(b, gateway)
	agent.request("tools/list", "{}", "inputSchema")
	burst(10_000, agent.caller(tools.GetAccess, `{}`))()
	reportLimit("Gateway's peak memory, after 10,000 calls", mib(process{b, gateway.Process.Pid}.peakMiB()), mib(40))
}

func buildEcho(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "echo")
	run(b, exec.Command("go", "build", "-buildvcs=false", "-o", path, "./testdata/echo"))
	return path
}

// serveEcho starts the bare HTTP server, and returns its URL.
func serveEcho(b *testing.B, echo string, flags ...string) string {
	var stderr testkit.Output
	cmd, ready := exec.Command(echo, append(flags, "127.0.0.1:0")...), regexp.MustCompile(`ready at (\S+)\n`)
	cmd.Stderr = &stderr
	start(b, cmd)
	testkit.Eventually(b, "the echo server", func() bool { return ready.MatchString(stderr.String()) })
	return "http://" + ready.FindStringSubmatch(stderr.String())[1] + "/mcp"
}

func supergateway(b *testing.B, args ...string) *exec.Cmd {
	cmd := scratch.NewUser(b).Command(scratch.Module(".bin/supergateway"), append(args, "--logLevel", "none")...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it end its own child
	return cmd
}

// proxyOverHTTP reaches the bare stdio server through supergateway. That is
// stateful, since otherwise it starts a server for each call.
func proxyOverHTTP(b *testing.B, echo string) *client {
	const port = "7718" // free, since the network namespace is new
	cmd := supergateway(b, "--stdio", echo, "--outputTransport", "streamableHttp", "--stateful", "--port", port)
	_, err := cmd.StdinPipe() // it ends with its input
	must(b, err)
	start(b, cmd)
	testkit.Eventually(b, "supergateway's port", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return overHTTP(b, "http://127.0.0.1:"+port+"/mcp", "")
}
