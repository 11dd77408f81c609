package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"glados-agent/internal/test/testkit"
)

// refuseSocketFiles makes every file system refuse to hold a socket, for the processes that the calling goroutine starts.
func refuseSocketFiles(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test
	rules, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: ll.AccessFSMakeSock}, 0)
	if err != nil {
		t.Skip("no Landlock here:", err)
	}
	defer unix.Close(rules)
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	must(t, ll.LandlockRestrictSelf(rules, 0))
}

func TestAHomeThatCannotHoldASocket(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	agent := h.Agent("claude")
	refuseSocketFiles(t)
	for range 2 { // the second broker finds what the killed one left
		broker := h.Headless()
		for _, path := range []string{h.Dir.Socket(), h.Dir.OperatorSocket()} {
			if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
				t.Fatalf("%s: %v, %v", path, info, err)
			}
		}
		if text, _ := agent.Call("list_bundles", ""); !strings.Contains(text, `"bundles"`) || !statusOf(t, h).Running {
			t.Errorf("the operator's socket does not answer, or the agent got %s", text)
		}
		broker.Kill()
		if text, _ := agent.Call("list_bundles", ""); !strings.HasPrefix(text, "console_not_running") {
			t.Errorf("with no broker: %s", text)
		}
	}
}
