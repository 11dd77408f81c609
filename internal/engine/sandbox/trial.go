package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// pollInterval is how often the machine is checked for a surge in processes or memory.
	pollInterval = 20 * time.Millisecond
	// measureInterval is how often a trial is measured when there is no surge.
	measureInterval = time.Second
)

// execError means that the sandbox was set up, but the program could not be executed.
type execError struct{ syscall.Errno }

// runTrial is the supervisor's side of Runner.Run.
func runTrial(ctx context.Context, iso *isolation, limits Limits, t Trial, o Observer) reply {
	limits.Memory = cmp.Or(t.Memory, limits.Memory)
	dir, err := iso.prepareFolder(t)
	if err != nil {
		answer := failure(err)
		answer.InSetup = true
		return answer
	}
	defer dir.release()
	tempDir, removeLink := shortPath(t.Dir, iso.sharedMemory())
	t.Env = append(t.Env, "TMPDIR="+tempDir)
	answer := runProgram(ctx, iso, limits, t, dir, o)
	removeLink()
	answer.Last = answer.Last || !iso.reusable()
	return answer
}

func runProgram(ctx context.Context, iso *isolation, limits Limits, t Trial, dir folder, o Observer) reply {
	out, err := captureOutput(t, limits.Output, o.Output)
	if err != nil {
		return failure(err)
	}
	pid, err := iso.spawn(t, dir, out.files())
	out.closeChildEnds()
	if refused, ok := errors.AsType[execError](err); ok {
		return reply{Outcome: Outcome{NotStarted, int(refused.Errno)}}
	} else if err != nil {
		return failure(err)
	}
	outcome := watch(ctx, pid, t.Timeout, out.full, o.Stop, func() Ending { return measure(dir, limits) })
	last := !iso.killRemaining()
	if err := out.finish(); err != nil {
		return failure(err)
	}
	// It may have passed a limit, or died of one, since it was last measured.
	switch byItself := outcome.Ending == Exited || outcome.Ending == Signalled; {
	case killedForMemory():
		outcome, last = Outcome{Ending: OverMemory}, true // the next trial needs a scope with no kills on record
	case byItself && out.overflowed():
		outcome = Outcome{Ending: OverOutput}
	case byItself && dir.grewBeyond(limits.Disk):
		outcome = Outcome{Ending: OverDisk}
	}
	return reply{Outcome: outcome, Last: last}
}

// execute starts the trial's program as the leader of a process group.
func execute(t Trial, files []uintptr) (int, error) {
	pid, err := syscall.ForkExec(t.Argv[0], t.Argv, &syscall.ProcAttr{
		Dir: cmp.Or(t.Dir, "/"), Env: t.Env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.EAGAIN && errno != syscall.ENOMEM {
		return 0, execError{errno}
	}
	return pid, err
}

// watch waits until the trial's first process ends or must end, and kills its group.
func watch(ctx context.Context, pid int, timeout time.Duration, full, stop <-chan struct{}, measure func() Ending) Outcome {
	exited := make(chan Outcome, 1)
	go func() { exited <- reapUntil(pid) }()
	deadline, poll := time.NewTimer(timeout), time.NewTicker(pollInterval)
	defer deadline.Stop()
	defer poll.Stop()
	usage, ending := readSystemUsage(), Exited
	for measured := time.Now(); ending == Exited; {
		select {
		case outcome := <-exited:
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			return outcome
		case <-ctx.Done():
			ending = Lost
		case <-stop:
			ending = Stopped
		case <-deadline.C:
			ending = TimedOut
		case <-full:
			ending = OverOutput
		case <-poll.C:
			if usage.surged() || time.Since(measured) >= measureInterval {
				ending, measured = measure(), time.Now()
			}
		}
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	_ = syscall.Kill(pid, syscall.SIGKILL) // it may have joined another group
	<-exited
	return Outcome{Ending: ending}
}

// childEnded gets SIGCHLD. To block in wait4 instead would keep Go's monitor thread busy for a millisecond of each trial.
var childEnded = make(chan os.Signal, 1)

// reapUntil collects adopted orphans until pid itself ends.
func reapUntil(pid int) Outcome {
	signal.Notify(childEnded, syscall.SIGCHLD)
	for {
		var status syscall.WaitStatus
		switch got, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return Outcome{Ending: Lost}
		case got == 0:
			<-childEnded
		case got == pid && status.Signaled():
			return Outcome{Signalled, int(status.Signal())}
		case got == pid && status.Exited():
			return Outcome{Exited, status.ExitStatus()}
		}
	}
}

// measure names the limit that the running trial has passed, or is Exited.
func measure(dir folder, limits Limits) Ending {
	if ending := measureProcesses(limits); ending != Exited {
		return ending
	}
	if dir.grewBeyond(limits.Disk) {
		return OverDisk
	}
	return Exited
}
