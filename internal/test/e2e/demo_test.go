package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

func TestDemoTunesAScriptAndLeavesNothing(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	cmd := exec.Command(testkit.Binary(t), "demo")
	cmd.Env = append(cmd.Environ(), "TMPDIR="+scratch, "GLADOS_AGENT_HOME="+filepath.Join(scratch, "unused"))
	console := testkit.StartTerminal(t, cmd, 80, 24)
	console.WaitFor("a scripted MCP client, not an AI")
	console.WaitFor("one search of 30 trials")
	console.WaitMatch(`tune spirals .*/30 .*★ val_loss \d`)
	console.WaitFor("results of tune spirals")
	console.Press("enter")
	console.WaitFor("row 1/30")
	console.Press("b")
	console.Confirm()
	console.WaitFor("That is all")
	quit(t, console)

	// The script, run as the agent says, gives the loss that the agent says.
	answer := regexp.MustCompile(`answer:\s+The best of the 5 that you released has val_loss (0\.[0-4]\d*), with\s+(.*)`).FindStringSubmatch(string(console.Raw()))
	if answer == nil {
		t.Fatalf("no good answer:\n%s", console.Screen())
	}
	script := filepath.Join(example(t, "spirals"), "train.py")
	contains(t, run(t, exec.Command("python3", append([]string{script}, strings.Fields(answer[2])...)...), true), "epoch 20  val_loss="+answer[1])
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
