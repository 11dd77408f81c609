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

// walls is what a supervisor puts around each trial.
type walls struct {
	spaces *namespaces // nil where the machine allows none
	gpus   []string    // what a trial must write to in order to use the GPUs
}

func newWalls(s setup) (*walls, error) {
	w := &walls{gpus: gpuPaths(s)}
	if s.Namespaces {
		var err error
		if w.spaces, err = furnishNamespaces(s); err != nil {
			return nil, err
		}
	}
	// When memory runs out, the kernel is to kill a trial and not the console.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// RLIMIT_NPROC counts all of the user's tasks, so it is only a backstop, set
	// well above the point at which measuring stops a trial.
	return w, errors.Join(
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		setLimit(unix.RLIMIT_NPROC, newGauge().tasks+4*s.Limits.Tasks),
		setLimit(unix.RLIMIT_DATA, s.Limits.Memory),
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

// spawn starts the trial from a thread that has given up what the trial must not have.
func (w *walls) spawn(t Trial, files []uintptr) (pid int, err error) {
	onSpareThread(func() {
		if err = w.confineThread(t); err == nil {
			pid, err = execute(t, files)
		}
	})
	return pid, err
}

func (w *walls) confineThread(t Trial) error {
	var writable []string
	if w.spaces != nil {
		if err := w.spaces.enter(t); err != nil {
			return fmt.Errorf("leaving the network: %w", err)
		}
		writable = w.spaces.writable
	}
	// With no new privileges, even root does not get its capabilities back at exec.
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	return restrictThread(t, writable, w.gpus)
}

// onSpareThread calls f on a thread that ends when f returns.
func onSpareThread(f func()) {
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
		onSpareThread(f)
	}()
	<-done
}

// clear kills what is left of a trial. If it reports false the supervisor must
// exit: it is its namespace's first process, so the kernel then kills the rest at once.
func (w *walls) clear() bool {
	for began := time.Now(); hasChildren(); time.Sleep(time.Millisecond) {
		if w.spaces == nil {
			killFamily(unix.Getpid())
		} else if time.Since(began) > exitGrace {
			return false
		}
	}
	return w.spaces == nil || w.spaces.unused()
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
