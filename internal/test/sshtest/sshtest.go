// Package sshtest runs OpenSSH's own server on loopback, with a config, keys and folders of its own.
package sshtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/test/testkit"
)

// Host is the server's name in the client's config.
const Host = "labhost"

// Server is an sshd whose sessions see a home of glados-agent, and have the program only in ~/.local/bin.
type Server struct {
	// Addr is where it listens, and Dir holds its files and the client's.
	Addr, Dir string
	// SSH is the client, bound to the config that Configure writes.
	SSH string

	tb testing.TB
}

// Start skips the test if there is no sshd, or it cannot run here. Each session begins by printing a banner with no line end.
func Start(tb testing.TB, node testkit.Home) *Server {
	tb.Helper()
	ssh, noClient := exec.LookPath("ssh")
	sshd, noServer := exec.LookPath("/usr/sbin/sshd")
	if noClient != nil || noServer != nil {
		tb.Skip("needs openssh-client and openssh-server")
	}
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // as its service would; if this fails, sshd says so
	}
	s := &Server{Dir: filepath.Dir(node.PassphraseFile), tb: tb}
	s.SSH = s.Write("bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, s.Path("ssh_config")))
	s.Write("session", "#!/bin/sh\necho \"$SSH_AUTH_SOCK$SSH_TTY\" >> \"$HOME/lent\"\nprintf 'Welcome to the lab'\nexec sh -c \"$SSH_ORIGINAL_COMMAND\"\n")
	s.must(os.MkdirAll(filepath.Dir(s.Program()), 0o700))
	s.must(os.Symlink(testkit.Binary(tb), s.Program()))
	s.NewKey("host_key", "")
	s.NewKey("client_key", "")
	s.Write("known_hosts", Host+" "+s.Read("host_key.pub"))
	config := s.Write("sshd_config", fmt.Sprintf(`HostKey %[1]s/host_key
AuthorizedKeysFile %[1]s/client_key.pub
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
KexAlgorithms curve25519-sha256
ForceCommand %[1]s/session
SetEnv HOME=%[1]s/user PATH=/usr/bin:/bin GLADOS_AGENT_HOME=%[2]s
`, s.Dir, node.Dir))
	var log string
	for range 3 { // another process may take the port first
		if log = s.listen(sshd, config); log == "" {
			s.Configure(s.Addr, "")
			return s
		}
	}
	tb.Skip("sshd cannot run here: " + log)
	return nil
}

// listen returns what sshd said, if it did not start.
func (s *Server) listen(sshd, config string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Addr = free.Addr().String()
	s.must(free.Close())
	var log testkit.Output
	cmd := exec.Command(sshd, "-D", "-e", "-f", config, "-o", "ListenAddress="+s.Addr)
	cmd.Stderr = &log
	s.must(cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = cmd.Process.Wait()
	}()
	s.tb.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGTERM); <-ended })
	var failed bool
	testkit.Eventually(s.tb, "sshd to listen", func() bool {
		select {
		case <-ended:
			failed = true
		default:
		}
		return failed || strings.Contains(log.String(), "Server listening")
	})
	if failed {
		return "it ended: " + log.String()
	}
	return ""
}

// Configure has the client reach Host at addr, with more lines of config.
func (s *Server) Configure(addr, more string) {
	_, port, _ := net.SplitHostPort(addr)
	s.Write("ssh_config", fmt.Sprintf(`%s
Host *
HostName 127.0.0.1
Port %s
HostKeyAlias %s
IdentityFile %[4]s/client_key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile %[4]s/known_hosts
GlobalKnownHostsFile /dev/null
UpdateHostKeys no
`, more, port, Host, s.Dir))
}

// Env is this process's environment, with SSH as the ssh on its PATH.
func (s *Server) Env() []string {
	return append(os.Environ(), "PATH="+filepath.Dir(s.SSH)+":"+os.Getenv("PATH"))
}

// Program is the node's glados-agent.
func (s *Server) Program() string { return s.Path("user/.local/bin/glados-agent") }

// Path names a file in Dir.
func (s *Server) Path(name string) string { return filepath.Join(s.Dir, name) }

// NewKey makes a key in Dir, in place of any earlier one.
func (s *Server) NewKey(name, passphrase string) {
	_ = os.Remove(s.Path(name))
	s.must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", s.Path(name)).Run())
}

// Write makes an executable file in Dir, and returns its path.
func (s *Server) Write(name, text string) string {
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	s.must(os.MkdirAll(filepath.Dir(s.Path(name)), 0o700))
	s.must(os.WriteFile(s.Path(name), []byte(text), 0o700))
	return s.Path(name)
}

// Read returns a file in Dir.
func (s *Server) Read(name string) string {
	text, err := os.ReadFile(s.Path(name))
	s.must(err)
	return string(text)
}

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}
