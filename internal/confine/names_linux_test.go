package confine_test

import (
	"fmt"
	"strings"
	"testing"

	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestASandboxCallsOnlyUnderItsOwnName(t *testing.T) {
	f := newFixture(t)
	r := rig.New(t)
	a := r.Agent("a")
	artifact := a.Request(a.Run(r.Stage(rig.Manifest, rig.Program), "sweep"), view.Results)
	testkit.Eventually(t, "the artifact", func() bool { return len(r.Gate.Queue.Items()) > 0 })
	r.Release(artifact, view.Spec{})
	r.Close()
	f.useHome(r.Home)

	gateway := func(sandbox string, flags ...string) *testkit.Agent {
		return testkit.Connect(t, f.confine(append([]string{"--agent", sandbox, testkit.Binary(t), "mcp"}, flags...)...))
	}
	owner, other, impostor := gateway("a"), gateway("b"), gateway("b", "--agent", "a")
	for range 2 { // the console starts after the sandboxes, and then restarts
		stop := f.startHeadless()
		for agent, want := range map[*testkit.Agent]string{owner: "square", other: "not_found", impostor: `can call only as "b"`} {
			if text, _ := agent.Call("read_artifact", fmt.Sprintf(`{"artifact_id":%q}`, artifact)); !strings.Contains(text, want) {
				t.Errorf("got %s, want %s", text, want)
			}
		}
		stop()
		if text, _ := owner.Call("list_bundles", ""); !strings.HasPrefix(text, "console_not_running") {
			t.Errorf("with no console: %s", text)
		}
	}
	f.expect(f.command("/bin/cat", string(f.Dir)+"/glados_audit.log"), 0, "tried to call under another name")
}
