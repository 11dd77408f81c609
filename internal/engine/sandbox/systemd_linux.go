package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync/atomic"
	"time"
)

// scopeTimeout bounds the wait for systemd.
const scopeTimeout = 2 * time.Second

const scopePrefix = "glados-trial-"

// noScopes is set once systemd has failed to make one.
var noScopes atomic.Bool

// enterScope moves a supervisor into a systemd scope that holds the limits,
// if systemd runs here. The rlimits and the measuring apply either way.
func enterScope(pid int, limits Limits) bool {
	if noScopes.Load() || !wantsScope("/run/systemd/system") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), scopeTimeout)
	defer cancel()
	entered := askForScope(ctx, systemBusctl(), pid, limits, fmt.Sprintf("/proc/%d/cgroup", pid))
	noScopes.Store(!entered)
	return entered
}

// wantsScope is false in a Slurm job, since a scope would take the trials out of the job's own control group.
func wantsScope(systemdFolder string) bool {
	_, err := os.Stat(systemdFolder)
	return err == nil && os.Getenv("SLURM_JOB_ID") == ""
}

// systemBusctl does not search PATH, which may name the user's folders: busctl runs outside the sandbox.
func systemBusctl() string {
	const nixOS = "/run/current-system/sw/bin/busctl"
	if _, err := os.Stat(nixOS); err == nil {
		return nixOS
	}
	return "/usr/bin/busctl"
}

// askForScope believes the kernel's cgroup file, not systemd's reply, which comes before the move.
func askForScope(ctx context.Context, busctl string, pid int, limits Limits, cgroupFile string) bool {
	bus := "--user"
	if os.Getuid() == 0 {
		bus = "--system"
	}
	unit := scopePrefix + rand.Text() + ".scope"
	start := func(properties ...[]string) error {
		args := []string{
			bus, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
			"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", fmt.Sprint(len(properties)),
		}
		return exec.CommandContext(ctx, busctl, append(append(args, slices.Concat(properties...)...), "0")...).Run()
	}
	// The bounds are above the limits, so that measuring usually comes first.
	properties := [][]string{
		{"PIDs", "au", "1", fmt.Sprint(pid)},
		{"MemoryMax", "t", fmt.Sprint(limits.Memory + 2*surgeMemory)},
		{"TasksMax", "t", fmt.Sprint(2 * limits.Tasks)},
		{"CollectMode", "s", "inactive-or-failed"},
	}
	// By default systemd ends the whole scope when the kernel kills one process in it. Older ones neither do that nor know the property.
	err := start(append(properties, []string{"OOMPolicy", "s", "continue"})...)
	if err != nil {
		err = start(properties...)
	}
	for ; err == nil && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if groups, _ := os.ReadFile(cgroupFile); bytes.Contains(groups, []byte(unit)) {
			return true
		}
	}
	return false
}

var (
	ownScope  = regexp.MustCompile(`(?m)^0::(/.*` + scopePrefix + `\w+\.scope)$`)
	someKills = regexp.MustCompile(`(?m)^oom_kill [1-9]`)
)

// killedForMemory reports whether the kernel has killed a process in this supervisor's scope for lack of memory.
func killedForMemory() bool { return scopeRanOutOfMemory("/proc/self/cgroup", "/sys/fs/cgroup") }

func scopeRanOutOfMemory(cgroupFile, hierarchy string) bool {
	groups, _ := os.ReadFile(cgroupFile)
	scope := ownScope.FindSubmatch(groups)
	if scope == nil {
		return false
	}
	events, _ := os.ReadFile(hierarchy + string(scope[1]) + "/memory.events") // missing where systemd does not control memory
	return someKills.Match(events)
}
