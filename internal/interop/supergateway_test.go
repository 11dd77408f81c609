//go:build interop

package interop

import (
	"net"
	"os/exec"
	"syscall"
	"testing"

	"glados-agent/internal/interop/scratch"
	"glados-agent/internal/testkit"
)

func supergateway(b *testing.B, args ...string) *exec.Cmd {
	cmd := scratch.NewUser(b).Command(scratch.Module(".bin/supergateway"), append(args, "--logLevel", "none")...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it end its own child
	return cmd
}

// The baseline is a stdio client that reaches the bare HTTP server through supergateway.
func BenchmarkTargetStdioCallAgainstProxy(b *testing.B) {
	bare := startServer(b, exec.Command(buildEcho(b), "127.0.0.1:0"))
	proxied := overStdio(b, supergateway(b, "--streamableHttp", bare))
	compare(b, "supergateway", listBundlesOverStdio(b), inBursts(proxied.echo(b)))
}

// The baseline is an HTTP client that reaches the bare stdio server through supergateway.
// It is stateful, since otherwise it starts a server for each call.
func BenchmarkTargetHTTPCallAgainstProxy(b *testing.B) {
	const port = "7718"
	cmd := supergateway(b, "--stdio", buildEcho(b), "--outputTransport", "streamableHttp", "--stateful", "--port", port)
	_, err := cmd.StdinPipe() // it ends with its input
	must(b, err)
	start(b, cmd)
	testkit.Eventually(b, "supergateway's port", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	proxied := overHTTP(b, "http://127.0.0.1:"+port+"/mcp", "")
	compare(b, "supergateway", listBundlesOverHTTP(b), inBursts(proxied.echo(b)))
}
