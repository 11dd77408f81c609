package confine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
)

// launch starts bubblewrap, hands Inside its job, and relays until the command ends.
func launch(bwrap *exec.Cmd, files []madeFile, signals <-chan os.Signal, proxy func(*net.UnixListener), j job) (int, error) {
	runtime.LockOSThread() // bubblewrap dies with the thread that started it
	defer runtime.UnlockOSThread()
	c, input, err := start(bwrap, files)
	if err != nil {
		return 0, fmt.Errorf("starting bubblewrap: %w", err)
	}
	defer c.Close()
	send(c, j)
	e, err := c.awaitReady(slices.Contains(j.Terminals[:], true))
	if err != nil {
		_ = c.Close()
		_ = bwrap.Wait() // it has said why on stderr
		return 0, errors.New("the sandbox could not be built, so the command was not started")
	}
	defer e.closeListeners()
	go proxy(e.listeners[0].(*net.UnixListener))
	serveNetwork(e.listeners[1:], j.Ports)
	finish, err := relay(c, j, signals, e.master, input)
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

// start gives bubblewrap only pipes, the channel and the made files. An open file or terminal
// of the operator's could be opened anew, with other rights, through /proc.
func start(bwrap *exec.Cmd, files []madeFile) (*channel, io.WriteCloser, error) {
	if err := closeInheritedOnExec(); err != nil {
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
	for _, f := range files {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		defer r.Close()
		go func() { _, _ = io.WriteString(w, f.content); _ = w.Close() }() // it fails only if bubblewrap does
		bwrap.ExtraFiles = append(bwrap.ExtraFiles, r)
	}
	bwrap.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return c, input, bwrap.Start()
}

// closeInheritedOnExec lists the descriptors, since close_range needs Linux 5.11.
func closeInheritedOnExec() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, e := range entries {
		if fd, _ := strconv.Atoi(e.Name()); fd >= channelFD {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
