package invariants

import (
	"fmt"
	"io/fs"
	"os"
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
	h := testkit.NewHome(t)
	cmd := h.Command("--headless", "--listen", "127.0.0.1:0")
	user := os.Getuid()
	if cmd.Dir = "/"; user == 0 {
		user = nobody
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		must(t, filepath.WalkDir(filepath.Dir(string(h.Dir)), func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
	}
	serveHeadless(t, cmd, &testkit.Output{})

	proc := fmt.Sprint("/proc/", cmd.Process.Pid)
	memory, err := os.Stat(proc + "/mem")
	must(t, err)
	if int(memory.Sys().(*syscall.Stat_t).Uid) == user {
		t.Error("the user's other processes can open its memory")
	}
	if limits := readFile(t, proc+"/limits"); !regexp.MustCompile(`Max core file size +0 +0 `).MatchString(limits) {
		t.Errorf("it may leave a core file:\n%s", limits)
	}
}
