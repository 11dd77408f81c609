package confine

import (
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"glados-agent/internal/durable"
	"glados-agent/internal/hosts"
	"glados-agent/internal/tree"
	"glados-agent/internal/visible"
)

// Inside is the sandbox's first process. It returns the command's exit code;
// when it exits, the kernel ends whatever the command left running.
func Inside(listen ListenFunc) (int, error) {
	runtime.LockOSThread() // a keyring and a filter belong to a thread, and the command inherits this one's
	c, err := openChannel(os.NewFile(channelFD, "channel"))
	if err != nil {
		return 0, err
	}
	orders := gob.NewDecoder(c)
	var j job
	if err := orders.Decode(&j); err != nil {
		return 0, err
	}
	if err := j.isolate(); err != nil {
		return 0, err
	}
	replaced, err := watchReplaced(j.Restricted)
	if err != nil {
		return 0, fmt.Errorf("watching the protected paths: %w", err)
	}
	listener, err := listen(j.Gateway.Home.Socket())
	if err != nil {
		return 0, fmt.Errorf("making the sandbox's socket: %w", err)
	}
	network, err := listenOnLoopback(j.Ports)
	if err != nil {
		return 0, fmt.Errorf("making the sandbox's network: %w", err)
	}
	maps.Copy(j.Env, proxyVariables(network[0].Addr()))
	if err := j.setUpHome(); err != nil {
		return 0, err
	}
	attr, master, err := j.streams()
	if err != nil {
		return 0, fmt.Errorf("making the sandbox's terminal: %w", err)
	}
	var first order
	if err := errors.Join(c.sendReady(ends{master, append([]net.Listener{listener}, network...)}), orders.Decode(&first)); err != nil {
		return 0, err
	}
	j.putKey(first.Key)
	// Signals that the command sends to every process must not end this one.
	signal.Notify(make(chan os.Signal, 1), relayed...)
	pid, err := syscall.ForkExec(j.Program, j.Args, attr)
	if err != nil {
		return 0, fmt.Errorf("starting %s in the sandbox: %w; if it needs files outside its own install, add them with --allow", j.Program, err)
	}
	go j.handleOrders(orders, pid)
	stopped := make(chan error, 1)
	go func() {
		stopped <- fmt.Errorf("the agent was stopped: %w; start it again", <-replaced)
		_ = syscall.Kill(-1, syscall.SIGKILL) // every other process in the sandbox
	}()
	code, err := reap(pid, c)
	select {
	case err = <-stopped:
	default:
	}
	return code, err
}

// isolate verifies the mounts and namespaces, and closes what they leave open.
func (j job) isolate() error {
	if err := j.Outside.verify(); err != nil {
		return fmt.Errorf("the sandbox is not isolated:\n%w", err)
	}
	if j.NoUserNamespaces {
		if err := forbidUserNamespaces(); err != nil {
			return fmt.Errorf("forbidding user namespaces with seccomp: %w", err)
		}
	}
	// A new session keyring, in place of the operator's. Where the call is absent or filtered, so are keyrings.
	_, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if err != nil && !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.EPERM) {
		return fmt.Errorf("leaving the session keyring: %w", err)
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the command cannot take over this process or its channel
}

// setUpHome sets the environment, and connects every terminal client in the
// private home, so that it does not matter how the command starts one.
func (j job) setUpHome() error {
	for name, value := range j.Env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	if !tree.Exists(os.Getenv("SHELL")) {
		_ = os.Setenv("SHELL", "/bin/sh") // a valid name and value
	}
	for _, client := range hosts.Clients {
		if !client.InTerminal {
			continue
		}
		if _, err := client.Edit(j.Gateway); err != nil {
			fmt.Fprintf(os.Stderr, "warning: %s is not connected: %s\n", client.Title, visible.Text(err.Error()))
		}
	}
	return nil
}

// streams starts a session, and gives it a pty if the operator has a terminal.
// The command gets a process group of its own, so that it can be suspended.
func (j job) streams() (attr *syscall.ProcAttr, master *os.File, err error) {
	attr = &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if _, err := unix.Setsid(); err != nil || !slices.Contains(j.Terminals[:], true) {
		return attr, nil, err
	}
	master, tty, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer tty.Close()
	fd, err := unix.FcntlInt(tty.Fd(), unix.F_DUPFD_CLOEXEC, 0) // open until this process ends
	if err != nil {
		return nil, nil, err
	}
	for i, isTerminal := range j.Terminals {
		if isTerminal {
			attr.Files[i] = uintptr(fd)
		}
	}
	attr.Sys.Foreground, attr.Sys.Ctty = true, fd
	return attr, master, unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0)
}

func (j job) handleOrders(orders *gob.Decoder, pid int) {
	for {
		var o order
		switch err := orders.Decode(&o); {
		case err != nil: // Run is gone
			_ = syscall.Kill(pid, syscall.SIGKILL)
			return
		case o.Signal != 0:
			_ = syscall.Kill(-pid, o.Signal) // fails only if the command has ended
		default:
			j.putKey(o.Key)
		}
	}
}

// putKey keeps the agent's key where the gateway looks for it, which is in memory here.
func (j job) putKey(key []byte) {
	path := j.Gateway.Home.AgentKey(j.Gateway.Agent)
	if len(key) == 0 {
		_ = os.Remove(path) // usually there is none
	} else if err := durable.WriteFile(path, key); err != nil {
		fmt.Fprintln(os.Stderr, "warning: the agent's key is not in the sandbox:", visible.Text(err.Error()))
	}
}

// reap collects orphans, as a first process must, until the command ends.
func reap(command int, c *channel) (int, error) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case pid != command:
		case status.Stopped():
			_, _ = c.Write([]byte{0}) // if Run is gone, handleOrders ends the command
		default:
			return exitCode(status), nil
		}
	}
}

// exitCode is a status as a shell reports it.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
