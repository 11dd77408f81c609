package nodes

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"glados-agent/facade/gateway"
)

// These override the user's config, which could share the session, lend the node a credential or run something else.
// An ssh that is too old to know one of them does not have that feature either.
var sshOptions = []string{
	"IgnoreUnknown=*", "ControlMaster=no", "ControlPath=none", "ControlPersist=no",
	"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "Tunnel=no", "AddKeysToAgent=no",
	"PermitLocalCommand=no", "RemoteCommand=none", "SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no",
	"ServerAliveInterval=10", "ServerAliveCountMax=3",
}

// usualFolders are searched after the node's PATH, which is short in a session with no login shell.
const usualFolders = "$HOME/.local/bin:$HOME/go/bin:$HOME/bin:/usr/local/bin:/opt/homebrew/bin"

// NameEnv tells a node's console what the operator calls it, so that it cannot be taken for the one that they left.
const NameEnv = "GLADOS_AGENT_NODE"

// arguments are ssh's, to run glados-agent with these words on the node. Every common login shell reads the command alike.
func (n Node) arguments(tty, words string, options ...string) []string {
	args := []string{tty}
	for _, option := range slices.Concat(sshOptions, options) {
		args = append(args, "-o", option)
	}
	quote := func(path string) string { return `"` + strings.Replace(path, "~", "$HOME", 1) + `"` }
	if n.Home != "" {
		words += " --home " + quote(n.Home)
	}
	program := "glados-agent"
	if n.Program != "" {
		program = quote(n.Program)
	}
	return append(args, "--", n.Destination, `sh -c 'PATH="$PATH:`+usualFolders+`"; export `+NameEnv+`=`+n.Name+`; exec `+program+words+`'`)
}

// ConsoleCommand opens the node's console on a terminal, for an operator whose SHELL is shell.
func (n Node) ConsoleCommand(shell string) ([]string, error) {
	self, err := os.Executable()
	return slices.Concat([]string{"env"}, asShell(self, shell), []string{"ssh"}, n.arguments("-t", "")), err
}

// dialer is what it takes to connect to a node.
type dialer struct {
	Node
	key     ed25519.PrivateKey
	env     []string // ssh's; it says where ssh and its agent are
	version string
}

// connection is one ssh child, signed in.
type connection struct {
	*gateway.Node
	close  func()
	exited chan struct{}
}

// greetingLimit is how long ssh and the node may keep silent, while the operator is asked nothing.
const greetingLimit = time.Minute

// dial starts ssh and waits for the node's greeting. With no operator, it gives up at the first prompt.
func (d dialer) dial(ctx context.Context, o Operator) (*connection, error) {
	cmd, err := d.command(o != nil)
	if err != nil {
		return nil, err
	}
	calls, stderr, err := start(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting ssh: %w", err)
	}
	// ssh's session holds its jump hosts' clients and its prompts too.
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	c := &connection{exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // explain reads how it ended
		kill()
	}()
	c.close = func() {
		select {
		case <-c.exited:
		default:
			kill()
		}
		<-c.exited
		_, _ = calls.Close(), stderr.Close()
	}

	signingIn, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := time.AfterFunc(greetingLimit, func() { giveUp(trouble{Unreachable, "no answer from " + d.Destination + " for a minute"}) })
	defer silence.Stop()
	remarks := listen(signingIn, stderr, o, silence, giveUp)
	keep := context.AfterFunc(signingIn, c.close)
	if c.Node, err = gateway.OpenNode(calls, d.machine(), d.key); err == nil && keep() {
		return c, nil
	}
	if errors.Is(err, gateway.ErrOtherLink) || errors.Is(err, gateway.ErrNoGreeting) {
		err = d.needsInstall(err.Error())
	} else {
		<-c.exited // at the latest when the silence has lasted too long
		err = d.explain(cmd.ProcessState.ExitCode(), remarks.last())
	}
	c.close()
	return nil, cmp.Or(context.Cause(signingIn), err)
}

func (d dialer) command(attended bool) (*exec.Cmd, error) {
	ssh, err := findSSH(getenv(d.env, "PATH"))
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	options := []string{"LogLevel=INFO", "EscapeChar=none"}
	if !attended {
		options = append(options, "BatchMode=yes", "ConnectTimeout=15")
	}
	cmd := exec.Command(ssh, d.arguments("-T", " node serve", options...)...)
	// Before OpenSSH 8.4, ssh asks through a program only if it has a DISPLAY and no terminal. The last of two settings counts.
	cmd.Env = slices.Concat([]string{"DISPLAY=none"}, d.env, asShell(self, getenv(d.env, "SHELL")),
		[]string{"SSH_ASKPASS=" + self, "SSH_ASKPASS_REQUIRE=force", askpassEnv + "=1"})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

// getenv is os.Getenv in another process's environment.
func getenv(env []string, name string) (value string) {
	for _, setting := range env {
		if rest, ok := strings.CutPrefix(setting, name+"="); ok {
			value = rest
		}
	}
	return value
}

// findSSH is exec.LookPath with another process's PATH.
func findSSH(path string) (string, error) {
	for _, dir := range filepath.SplitList(path) {
		if ssh, err := exec.LookPath(filepath.Join(dir, "ssh")); err == nil && filepath.IsAbs(dir) {
			return ssh, nil
		}
	}
	return "", trouble{NeedsInstall, "ssh is not on this machine's PATH; install the OpenSSH client"}
}

// start gives cmd sockets for its streams, which unlike pipes cannot be opened through /proc.
func start(cmd *exec.Cmd) (calls, stderr *net.UnixConn, err error) {
	calls, theirCalls, err := connectedPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirCalls.Close()
	stderr, theirStderr, err := connectedPair()
	if err != nil {
		return nil, nil, errors.Join(err, calls.Close())
	}
	defer theirStderr.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirCalls, theirCalls, theirStderr
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, calls.Close(), stderr.Close())
	}
	return calls, stderr, nil
}

func connectedPair() (*net.UnixConn, *os.File, error) {
	ours, theirs, err := gateway.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	conn, err := gateway.AsConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
}

// needsInstall says what is wrong with the node's program, and what to install.
func (d dialer) needsInstall(cause string) trouble {
	return trouble{NeedsInstall, fmt.Sprintf(`%s; install glados-agent %s there, on its PATH or in ~/.local/bin, or give its path to "node add --program"`, cause, d.version)}
}

var refusedBySSH = regexp.MustCompile(`.*(Permission denied \(|Host key verification failed|Too many authentication failures).*`)

// explain turns the way that ssh ended before a greeting into the cause.
func (d dialer) explain(code int, said string) trouble {
	const sshFailed, notFound = 255, 127
	lines := strings.Split(said, "\n")
	last := cmp.Or(strings.Join(lines[max(len(lines)-2, 0):], " "), fmt.Sprintf("it ended with status %d", code))
	switch refusal := refusedBySSH.FindString(said); {
	case code == sshFailed && refusal != "":
		return trouble{NeedsSignIn, "ssh: " + refusal}
	case code == sshFailed || code < 0:
		return trouble{Unreachable, "ssh: " + strings.TrimPrefix(last, "ssh: ")}
	case code == notFound:
		return d.needsInstall("glados-agent is not installed on " + d.Name)
	case strings.Contains(said, "unknown command"):
		return d.needsInstall("the glados-agent on " + d.Name + " is too old to be a node")
	}
	return d.needsInstall(fmt.Sprintf("the glados-agent on %s is too old, or did not start (%s)", d.Name, last))
}
