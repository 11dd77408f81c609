//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/test/testkit"
)

const addNums = "../../examples/addnums"

// broker is the built binary with no console, AddNums staged and no rate limit to speak of.
type broker struct {
	testkit.Home
	url, bearer string
}

func startBroker(tb testing.TB) broker {
	tb.Helper()
	h := testkit.NewHome(tb)
	bearer, policy := newBearer(tb, h), filepath.Join(tb.TempDir(), "policy.yml")
	must(tb, os.WriteFile(policy, []byte("limits: {calls_per_second: 1000000}\n"), 0o600))
	return broker{h, startServer(tb, h.Command("--headless", "--stage", addNums, "--policy", policy, "--listen", "127.0.0.1:0")), bearer}
}

func newBearer(tb testing.TB, h testkit.Home) string {
	tb.Helper()
	secret, err := h.Command("token", "web").Output()
	must(tb, err)
	return strings.TrimSpace(string(secret))
}

// gatewayCommand is what a host runs: it has no passphrase.
func gatewayCommand(tb testing.TB, h testkit.Home) []string {
	return []string{testkit.Binary(tb), "--home", string(h.Dir), "mcp"}
}

var readyLine = regexp.MustCompile(`ready.*?(127\.0\.0\.1:\d+)\D`)

// startServer runs cmd until the test ends, and returns the URL in its ready line.
func startServer(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr testkit.Output
	cmd.Stderr = &stderr
	start(tb, cmd)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("%s said:\n%s", cmd.Path, &stderr)
		}
	})
	testkit.Eventually(tb, "the ready line", func() bool { return readyLine.MatchString(stderr.String()) })
	return "http://" + readyLine.FindStringSubmatch(stderr.String())[1] + "/mcp"
}

func start(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	must(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
