package confine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// Run runs the command in the sandbox and returns its exit code. It never runs it outside.
func Run(o Options) (int, error) {
	signals := make(chan os.Signal, len(relayed)) // one that comes early waits here for the command
	signal.Notify(signals, relayed...)
	env, err := o.environment()
	if err != nil {
		return 0, err
	}
	program, err := exec.LookPath(o.Command[0])
	if err != nil {
		return 0, fmt.Errorf("finding %s: %w", o.Command[0], errors.Unwrap(err))
	}
	if program, err = filepath.Abs(program); err != nil {
		return 0, err
	}
	a, err := newAccess(o)
	if err != nil {
		return 0, err
	}
	if err := a.checkOpenable(o.Gateway.Home); err != nil {
		return 0, err
	}
	bwrap, err := o.prepare(a)
	if err != nil {
		return 0, err
	}
	dir := o.Gateway.Home
	var t mountTree
	defer func() {
		if len(dir.ConfinedFolders()) == 0 { // another sandbox may have them mounted
			t.removePlaceholders()
		}
	}()
	record, err := dir.RecordSandbox(func() (home.Sandbox, error) {
		err := a.load(o)
		if err == nil {
			err = a.checkOverlap()
		}
		if err == nil {
			err = t.layOut(a, o.Gateway, program)
		}
		return t.describe(), err
	})
	if err != nil {
		return 0, err
	}
	defer record.Close()
	canary, err := net.Listen("unix", "@glados-agent-"+rand.Text())
	if err != nil {
		return 0, err
	}
	defer canary.Close()

	hidden, open := a.partition()
	o.announce(a, open, t.describe().ReadOnly)
	t.pin()
	restricted, args := t.restricted(), t.args()
	if len(restricted) > 0 {
		// A mount point can be renamed from a mount namespace that lacks the mount, so the agent must not make one.
		args = append(args, "--disable-userns")
		o.Remark("Its folders hold protected paths, so it cannot start a sandbox of its own inside this one.")
	}
	args = slices.Concat(isolation, args, []string{"--chdir", a.work, "--", o.Gateway.Binary, InsideCommand, "--home", string(dir)})
	return launch(exec.Command(bwrap, args...), signals, o.Proxy, job{
		Gateway: o.Gateway, Program: program, Args: o.Command, Env: env, Terminals: terminals(), Restricted: restricted,
		Outside: snapshotOutside(append(hidden, filepath.Dir(dir.Socket())), canary.Addr().String()),
	})
}

// announce tells the operator what the agent gets.
func (o Options) announce(a access, open []guarded, readOnly []string) {
	for _, g := range open {
		o.Remark(fmt.Sprintf("warning: --allow lets the agent into %s %s", g.what, g.Real))
	}
	writable := slices.DeleteFunc(a.writable(), func(path string) bool { return slices.Contains(readOnly, path) })
	slices.Sort(writable)
	o.Remark(fmt.Sprintf("Confining %s as %q. It can write in %s.", o.Command[0], o.Gateway.Agent,
		cmp.Or(strings.Join(slices.Compact(writable), ", "), "its private home")))
	if len(readOnly) > 0 {
		o.Remark(fmt.Sprintf("Read-only, because trials or the console use them: %s.", strings.Join(readOnly, ", ")))
	}
}

// prepare checks the machine, makes the home's folders that are mounted, and returns bubblewrap's path.
func (o Options) prepare(a access) (string, error) {
	dir, agent := o.Gateway.Home, o.Gateway.Agent
	bwrap, err := findBubblewrap()
	if err != nil {
		return "", err
	}
	if tree.Trace(bwrap).Touches(a.writable()) {
		return "", fmt.Errorf("the agent could replace %s, which runs outside the sandbox; put the system's bubblewrap first on PATH", bwrap)
	}
	for _, folder := range []string{dir.Confined(agent), filepath.Dir(dir.Socket()), filepath.Dir(dir.AgentKey(agent))} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return "", err
		}
		if l, ok := tree.Trace(folder).LinkIn([]string{tree.Trace(string(dir)).Real}); ok {
			return "", fmt.Errorf("%s is a link, and must be a folder; remove it", l.Path)
		}
	}
	return bwrap, checkKernel(bwrap)
}

// launch starts bubblewrap, hands Inside its job, and relays until the command ends.
func launch(bwrap *exec.Cmd, signals <-chan os.Signal, proxy func(*net.UnixListener), j job) (int, error) {
	runtime.LockOSThread() // bubblewrap dies with the thread that started it
	defer runtime.UnlockOSThread()
	c, input, err := start(bwrap)
	if err != nil {
		return 0, fmt.Errorf("starting bubblewrap: %w", err)
	}
	defer c.Close()
	send(c, j)
	listener, master, err := c.awaitReady()
	if err != nil {
		_ = bwrap.Wait() // it has said why on stderr
		return 0, errors.New("the sandbox could not be built, so the command was not started")
	}
	defer listener.Close()
	go proxy(listener)
	finish, err := relay(c, j, signals, master, input)
	if err != nil {
		_ = bwrap.Process.Kill()
		_ = bwrap.Wait()
		return 0, err
	}
	defer finish()
	if err := bwrap.Wait(); bwrap.ProcessState == nil {
		return 0, err
	}
	return exitCode(bwrap.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// start gives bubblewrap only pipes and the channel. An open file or terminal
// of the operator's could be opened anew, with other rights, through /proc.
func start(bwrap *exec.Cmd) (*channel, io.WriteCloser, error) {
	if err := unix.CloseRange(channelFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, nil, err
	}
	c, theirs, err := newChannel()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	input, err := bwrap.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	type piped struct{ io.Writer } // exec passes an *os.File as it is
	bwrap.Stdout, bwrap.Stderr = piped{os.Stdout}, piped{os.Stderr}
	out, _ := os.Stdout.Stat()
	if errOut, _ := os.Stderr.Stat(); os.SameFile(out, errOut) {
		bwrap.Stderr = bwrap.Stdout // one pipe keeps the order of 2>&1
	}
	bwrap.Env, bwrap.Dir = []string{}, "/"
	bwrap.ExtraFiles = []*os.File{theirs}
	bwrap.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return c, input, bwrap.Start()
}
