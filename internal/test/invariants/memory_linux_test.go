package invariants

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"glados-agent/internal/test/testkit"
)

// The kernel hands the /proc files of a process that is not dumpable to root, so this shows only for a plain user.
func TestTheProcessIsNotDumpableAndLeavesNoCore(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	h, user := testkit.NewHome(t), os.Getuid()
	if user == 0 {
		user = nobody
		must(t, filepath.WalkDir(filepath.Dir(string(h.Dir)), func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
	}
	command := func(args ...string) *exec.Cmd {
		cmd := h.Command(append(args, "--listen", "127.0.0.1:0")...)
		if cmd.Dir = "/"; user != os.Getuid() {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	check := func(name string, pid int) {
		proc := fmt.Sprint("/proc/", pid)
		memory, err := os.Stat(proc + "/mem")
		must(t, err)
		if int(memory.Sys().(*syscall.Stat_t).Uid) == user {
			t.Errorf("the user's other processes can open the memory of %s", name)
		}
		if limits := readFile(t, proc+"/limits"); !regexp.MustCompile(`Max core file size +0 +0 `).MatchString(limits) {
			t.Errorf("%s may leave a core file:\n%s", name, limits)
		}
	}
	headless := serveHeadless(t, command("--headless"), &testkit.Output{})
	check("a headless broker", headless.Cmd.Process.Pid)
	must(t, headless.Stop())

	console := command()
	testkit.StartTerminal(t, console, 80, 24).WaitFor("Audit stream")
	check("a console", console.Process.Pid)
	check("a background broker", h.BrokerPID())
}
