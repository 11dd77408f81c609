package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startSystemd runs a user's systemd, with a bus, a /run and a cgroup of its own, and points busctl at it.
func (b fixture) startSystemd() {
	const systemd = "/lib/systemd/systemd"
	mounts, _ := os.ReadFile("/proc/mounts")
	hierarchy := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2 `).FindSubmatch(mounts)
	for _, program := range []string{systemd, systemBusctl(), "/usr/bin/dbus-daemon"} {
		if _, err := os.Stat(program); err != nil || hierarchy == nil || os.Getuid() != 0 {
			b.Skip("it takes root, cgroup2, systemd and dbus")
		}
	}
	group, err := os.MkdirTemp(string(hierarchy[1]), "glados-test-")
	if err != nil {
		b.Skip(err)
	}
	b.Cleanup(func() { b.removeCgroup(group) })
	dir := b.TempDir()
	b.write(dir+"/units/default.target", "[Unit]\nWants=dbus.socket dbus.service\n")
	b.write(dir+"/units/dbus.socket", "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=%t/bus\n")
	b.write(dir+"/units/dbus.service", "[Unit]\nDefaultDependencies=no\nRequires=dbus.socket\n[Service]\nExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork --systemd-activation\n")
	cmd := exec.Command("/bin/sh", "-ec", `echo $$ >$1/cgroup.procs; mount --bind $2 /sys/fs/cgroup
		mount -t tmpfs tmpfs /run; mkdir -p /run/systemd/system; exec $3 --user`, "sh", group, string(hierarchy[1]), systemd)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "SYSTEMD_UNIT_PATH=" + dir + "/units"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := cmd.Start(); err != nil {
		b.Skip(err)
	}
	b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	b.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+dir+"/bus")
	b.waitUntil("systemd answers", func() bool {
		return exec.Command(systemBusctl(), "--system", "status", "org.freedesktop.systemd1").Run() == nil
	})
}

func (b fixture) removeCgroup(group string) {
	_ = os.WriteFile(group+"/cgroup.kill", []byte("1"), 0)
	b.waitUntil("the cgroup is gone", func() bool {
		var folders []string
		_ = filepath.WalkDir(group, func(path string, e fs.DirEntry, _ error) error {
			if e != nil && e.IsDir() {
				folders = append(folders, path)
			}
			return nil
		})
		for _, folder := range slices.Backward(folders) {
			_ = syscall.Rmdir(folder)
		}
		return len(folders) == 0
	})
}

func TestARealSystemdHoldsTheSupervisorInAScope(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.startSystemd()
		pid := b.runner.cmd.Process.Pid
		ask := func(timeout time.Duration, cgroupFile string) bool {
			ctx, cancel := context.WithTimeout(b.Context(), timeout)
			defer cancel()
			return askForScope(ctx, systemBusctl(), pid, testLimits, cgroupFile)
		}
		if !ask(20*time.Second, fmt.Sprintf("/proc/%d/cgroup", pid)) {
			b.Fatal("the supervisor is in no scope")
		}
		scope := ownScope.FindStringSubmatch(b.expect(b.trial("cat /proc/self/cgroup"), Outcome{}))
		if scope == nil {
			b.Fatal("the trial is in no scope")
		}
		unit := "/org/freedesktop/systemd1/unit/" + strings.NewReplacer("-", "_2d", ".", "_2e").Replace(filepath.Base(scope[1]))
		property := func(name string) string {
			out, _ := exec.Command(systemBusctl(), "--system", "get-property", "org.freedesktop.systemd1", unit, "org.freedesktop.systemd1.Scope", name).Output()
			return strings.TrimSpace(string(out))
		}
		// An old systemd has no OOMPolicy.
		if got := property("MemoryMax") + property("TasksMax") + property("OOMPolicy"); strings.TrimSuffix(got, `s "continue"`) != "t 1073741824t 80" {
			b.Errorf("the scope has %s", got)
		}
		if ask(200*time.Millisecond, os.DevNull) {
			b.Error("a scope counts although the kernel does not show it")
		}
	})
}

// Plain files stand in for the kernel's.
func TestAKillForMemoryCountsOnlyInATrialsScope(t *testing.T) {
	b, dir := fixture{T: t}, t.TempDir()
	for _, c := range []struct {
		scope, kills string
		want         bool
	}{{scopePrefix + "A.scope", "2", true}, {scopePrefix + "B.scope", "0", false}, {"session-1.scope", "2", false}} {
		b.write(dir+"/cgroup", "1:cpu:/\n0::/user.slice/"+c.scope+"\n")
		b.write(dir+"/user.slice/"+c.scope+"/memory.events", "max 9\noom_kill "+c.kills+"\n")
		if scopeRanOutOfMemory(dir+"/cgroup", dir) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestASlurmJobKeepsItsOwnControlGroup(t *testing.T) {
	for job, want := range map[string]bool{"": true, "12": false} {
		if t.Setenv("SLURM_JOB_ID", job); wantsScope(t.TempDir()) != want {
			t.Errorf("in the job %q, a scope is wanted: %v", job, !want)
		}
	}
}
