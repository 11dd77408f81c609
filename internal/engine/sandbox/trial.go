package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// glanceEvery is how often the machine is checked for a surge in processes or memory.
	glanceEvery = 20 * time.Millisecond
	// measureEvery is how often a trial is measured when there is no surge.
	measureEvery = time.Second
	// leastFileSize is what an entry counts for, so that empty files are limited too.
	leastFileSize = 4 << 10
)

// execError means that the walls stood, but the program could not be executed.
type execError struct{ syscall.Errno }

// runTrial is the supervisor's side of Runner.Run.
func runTrial(ctx context.Context, w *walls, limits Limits, t Trial) reply {
	out, err := captureOutput(t, limits.Output)
	if err != nil {
		return failure(err)
	}
	pid, err := w.spawn(t, out.files())
	out.handOver()
	if refused, ok := errors.AsType[execError](err); ok {
		return reply{Outcome: Outcome{NotStarted, int(refused.Errno)}}
	} else if err != nil {
		return failure(err)
	}
	outcome := watch(ctx, pid, limits, t, out.full)
	last := !w.clear()
	if err := out.finish(); err != nil {
		return failure(err)
	}
	// It may have passed a limit, or died of one, since it was last measured.
	switch byItself := outcome.Ending == Exited || outcome.Ending == Signalled; {
	case byItself && out.overflowed():
		outcome = Outcome{Ending: OverOutput}
	case byItself && overDisk(t.Dir, limits.Disk):
		outcome = Outcome{Ending: OverDisk}
	}
	return reply{Outcome: outcome, Last: last}
}

// execute starts the trial's program as the leader of a process group.
func execute(t Trial, files []uintptr) (int, error) {
	pid, err := syscall.ForkExec(t.Argv[0], t.Argv, &syscall.ProcAttr{
		Dir: t.Dir, Env: t.Env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.EAGAIN && errno != syscall.ENOMEM {
		return 0, execError{errno}
	}
	return pid, err
}

// watch waits until the trial's first process ends or must end, and kills its group.
func watch(ctx context.Context, pid int, limits Limits, t Trial, full <-chan struct{}) Outcome {
	exited := make(chan Outcome, 1)
	go func() { exited <- reapUntil(pid) }()
	deadline, glance := time.NewTimer(t.Timeout), time.NewTicker(glanceEvery)
	defer deadline.Stop()
	defer glance.Stop()
	gauge, ending := newGauge(), Exited
	for measured := time.Now(); ending == Exited; {
		select {
		case outcome := <-exited:
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			return outcome
		case <-ctx.Done():
			ending = Lost
		case <-deadline.C:
			ending = TimedOut
		case <-full:
			ending = OverOutput
		case <-glance.C:
			if gauge.surged() || time.Since(measured) >= measureEvery {
				ending, measured = measure(t.Dir, limits), time.Now()
			}
		}
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	_ = syscall.Kill(pid, syscall.SIGKILL) // it may have joined another group
	<-exited
	return Outcome{Ending: ending}
}

// reapUntil collects adopted orphans until pid itself ends.
func reapUntil(pid int) Outcome {
	for {
		var status syscall.WaitStatus
		switch got, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return Outcome{Ending: Lost}
		case got == pid && status.Signaled():
			return Outcome{Signalled, int(status.Signal())}
		case got == pid && status.Exited():
			return Outcome{Exited, status.ExitStatus()}
		}
	}
}

// measure names the limit that the running trial has passed, or is Exited.
func measure(dir string, limits Limits) Ending {
	if ending := measureFamily(limits); ending != Exited {
		return ending
	}
	if overDisk(dir, limits.Disk) {
		return OverDisk
	}
	return Exited
}

func overDisk(dir string, room int64) bool {
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error {
		if e == nil {
			return nil
		}
		if info, err := e.Info(); err == nil {
			room -= max(info.Size(), leastFileSize)
			if e.IsDir() && info.Mode()&0o500 != 0o500 {
				_ = os.Chmod(path, 0o700) // a closed folder would hide what it holds
			}
		}
		if room < 0 {
			return fs.SkipAll
		}
		return nil
	})
	return room < 0
}
