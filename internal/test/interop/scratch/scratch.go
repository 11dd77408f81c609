// Package scratch lets tests run other people's MCP clients and keep them off
// the machine: pinned npm packages in a prefix of their own, an empty
// environment, a throwaway HOME, and a network that has only loopback.
//
// The whole test binary moves into the network namespace, so the servers that
// a test starts are the only ones that a client can reach over IP.
package scratch

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// How Main tells the second run of the test binary what it installed.
const (
	prefixVar = "GLADOS_AGENT_SCRATCH_PREFIX"
	nodeVar   = "GLADOS_AGENT_SCRATCH_NODE"
)

// Main is the body of a TestMain, and returns its exit code. It installs the
// packages, each given as name@version, and then runs the tests inside the namespace.
func Main(m *testing.M, packages ...string) int {
	if Prefix() != "" {
		return m.Run()
	}
	err := runIsolated(packages)
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // a wrapped one is a failed install, not the tests' verdict
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}

func runIsolated(packages []string) error {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return errors.New("these tests need Linux and bubblewrap, for a network namespace")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	node, prefix, err := install(packages)
	if err != nil {
		return err
	}
	cmd := exec.Command(bwrap, "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", self)
	cmd.Args = append(cmd.Args, os.Args[1:]...)
	cmd.Env = append(os.Environ(), prefixVar+"="+prefix, nodeVar+"="+node)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// Prefix is the folder that holds the installed node_modules.
func Prefix() string { return os.Getenv(prefixVar) }

// Module is the path of an installed file, such as ".bin/codex" or "opencode-linux-x64/bin/opencode".
func Module(path string) string { return filepath.Join(Prefix(), "node_modules", path) }

// Node is the path of a Node that is new enough for every client.
func Node() string { return os.Getenv(nodeVar) }

// User is a throwaway account for clients.
type User struct {
	// Home is the HOME and working folder of its commands.
	Home string
	// Env is their whole environment. Its PATH has Node, the installed packages' commands and the system's.
	Env []string
	tb  testing.TB
}

// NewUser makes an empty home. It stops the test unless loopback is the only network.
func NewUser(tb testing.TB) *User {
	tb.Helper()
	interfaces, err := net.Interfaces()
	if err != nil || Prefix() == "" {
		tb.Fatalf("not in the scratch namespace: TestMain must call scratch.Main (%v)", err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			tb.Fatalf("the network interface %s is up in the scratch namespace", i.Name)
		}
	}
	home := tb.TempDir()
	path := strings.Join([]string{filepath.Dir(Node()), Module(".bin"), "/usr/bin", "/bin"}, ":")
	return &User{Home: home, Env: []string{"HOME=" + home, "PATH=" + path}, tb: tb}
}

// Command prepares the program at path to run as u. It is killed when the test ends.
func (u *User) Command(path string, args ...string) *exec.Cmd {
	u.tb.Helper()
	if !filepath.IsAbs(path) { // a bare name would be found on this machine's own PATH
		u.tb.Fatalf("%s is not an absolute path; use scratch.Module", path)
	}
	cmd := exec.CommandContext(u.tb.Context(), path, args...)
	cmd.Dir, cmd.Env = u.Home, u.Env
	return cmd
}

// Run returns what the program printed on both streams, and stops the test if it fails.
func (u *User) Run(path string, args ...string) string {
	u.tb.Helper()
	out, err := u.Command(path, args...).CombinedOutput()
	if err != nil {
		u.tb.Fatalf("%s %q: %v\n%s", filepath.Base(path), args, err, out)
	}
	return string(out)
}
