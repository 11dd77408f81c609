package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

// scopeTimeout bounds the wait for systemd.
const scopeTimeout = 2 * time.Second

// noScopes is set once systemd has failed to make one.
var noScopes atomic.Bool

// enterScope moves a supervisor into a systemd scope that holds the limits,
// if systemd runs here. The rlimits and the measuring apply either way.
func enterScope(pid int, limits Limits) bool {
	if _, err := os.Stat("/run/systemd/system"); err != nil || noScopes.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), scopeTimeout)
	defer cancel()
	entered := askForScope(ctx, systemBusctl(), pid, limits, fmt.Sprintf("/proc/%d/cgroup", pid))
	noScopes.Store(!entered)
	return entered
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
	unit := "glados-trial-" + rand.Text() + ".scope"
	err := exec.CommandContext(ctx, busctl, bus, "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "4",
		"PIDs", "au", "1", fmt.Sprint(pid),
		"MemoryMax", "t", fmt.Sprint(limits.Memory),
		"TasksMax", "t", fmt.Sprint(2*limits.Tasks),
		"CollectMode", "s", "inactive-or-failed",
		"0").Run()
	for ; err == nil && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if groups, _ := os.ReadFile(cgroupFile); bytes.Contains(groups, []byte(unit)) {
			return true
		}
	}
	return false
}
