package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// exitGrace is how long killed processes get to disappear before the
// namespace, if there is one, is given up with everything in it.
const exitGrace = 50 * time.Millisecond

// isolation is the set of restrictions that a supervisor applies to each trial.
type isolation struct {
	namespaces *namespaces // nil where the machine allows none
	gpus       []string    // what a trial must write to in order to use the GPUs
	landlock   landlock
	held       []int    // descriptors that the running trial's Landlock rules need
	oomScore   *os.File // this process's, or nil
}

func newIsolation(s setup) (*isolation, error) {
	iso := &isolation{gpus: gpuPaths(s), landlock: s.Landlock}
	if s.Namespaces {
		var err error
		if iso.namespaces, err = setUpNamespaces(s); err != nil {
			return nil, err
		}
	}
	iso.oomScore, _ = os.OpenFile("/proc/self/oom_score_adj", os.O_WRONLY, 0) // a process that is not dumpable cannot open it
	// RLIMIT_NPROC counts all of the user's tasks, so it is only a backstop, set
	// well above the point at which measuring stops a trial. Memory has no rlimit,
	// since that would refuse a large mapping that is never touched.
	return iso, errors.Join(
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		setLimit(unix.RLIMIT_NPROC, readSystemUsage().tasks+4*s.Limits.Tasks),
		limitFiles(s.Limits),
	)
}

// gpuPaths adds /proc for CUDA, which does not start unless it can name its threads there.
// That is safe only in a /proc that shows no other process, and for a user who cannot write /proc/sys.
func gpuPaths(s setup) []string {
	hasNVIDIA := slices.ContainsFunc(s.GPUs, func(device string) bool { return filepath.Base(device) == nvidiaControl })
	if hasNVIDIA && s.Namespaces && s.UID != 0 {
		return append(s.GPUs, "/proc")
	}
	return s.GPUs
}

// prepareFolder mounts the bundle where the kernel allows that, and copies it elsewhere.
func (iso *isolation) prepareFolder(t Trial) (folder, error) {
	if t.Bundle != "" && iso.namespaces != nil {
		return mountFolder(t)
	}
	return copyBundle(t)
}

// sharedMemory is the trials' private /dev/shm, or "" if they have none.
func (iso *isolation) sharedMemory() string {
	if iso.namespaces == nil {
		return ""
	}
	return iso.namespaces.sharedMemory
}

// reusable reports whether the last trial left nothing that the next could read.
func (iso *isolation) reusable() bool {
	if iso.sharedMemory() == "" {
		return true
	}
	left, err := os.ReadDir(iso.sharedMemory())
	return err == nil && len(left) == 0
}

// spawn starts the trial from a thread that has given up what the trial must not have.
func (iso *isolation) spawn(t Trial, dir folder, files []uintptr) (pid int, err error) {
	// When memory runs out, the kernel is to kill the trial, which inherits the first score, and not its supervisor.
	_, _ = iso.oomScore.WriteString("1000")
	defer func() { _, _ = iso.oomScore.WriteString("0") }()
	renames := renameServer{overlay: dir.overlay}
	if iso.landlock.refusesMoves() && t.Dir != "" && canInterceptRenames() == nil {
		renames.mover = &mover{dir: t.Dir, alias: t.Alias}
	}
	onDisposableThread(func() {
		if err = iso.confineThread(t, dir.mounts); err == nil && renames != (renameServer{}) {
			err = renames.intercept()
		}
		if err == nil {
			pid, err = execute(t, files)
		}
	})
	if err != nil {
		iso.releaseRules()
	}
	return pid, err
}

func (iso *isolation) releaseRules() {
	for _, fd := range iso.held {
		_ = unix.Close(fd)
	}
	iso.held = nil
}

func (iso *isolation) confineThread(t Trial, m *mounts) (err error) {
	rules := iso.landlock
	if t.Network || iso.namespaces != nil {
		rules.Net = 0 // Landlock cannot tell a trial's own loopback from the network
	}
	if iso.namespaces != nil {
		if err := iso.namespaces.enter(t, slices.Contains(iso.gpus, "/proc")); err != nil {
			return err
		}
		if m != nil { // The trial's exit would otherwise wait for its copy of the mounts to be freed.
			_, _ = m.hold("/proc/thread-self/ns/mnt")
		}
	}
	// With no new privileges, even root does not get its capabilities back at exec.
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	iso.held, err = rules.restrictThread(t, iso.sharedMemory(), iso.gpus)
	return err
}

// onDisposableThread calls f on a thread that ends when f returns.
func onDisposableThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// Go never ends the main thread. Holding it makes the next try get another.
		defer runtime.UnlockOSThread()
		onDisposableThread(f)
	}()
	<-done
}

// killRemaining kills what is left of a trial. If it reports false the supervisor must
// exit: it is its namespace's first process, so the kernel then kills the rest at once.
func (iso *isolation) killRemaining() bool {
	defer iso.releaseRules()
	for began := time.Now(); hasChildren(); time.Sleep(time.Millisecond) {
		if iso.namespaces == nil {
			killDescendants(unix.Getpid())
		} else if time.Since(began) > exitGrace {
			return false
		}
	}
	return true
}

// hasChildren reaps the dead, and reports whether any child lives.
func hasChildren() bool {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WALL, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
	}
}
