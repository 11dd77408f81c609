package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestLogTabFiltersFollowsAndVerifies(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	d := desk{Home: h, Terminal: h.Console("--policy", writeFile(t, filepath.Join(t.TempDir(), "p"), "limits: {calls_per_second: 100000}")), agent: h.Agent("claude")}
	for range 1300 {
		d.agent.Must("list_bundles", "", nil)
	}
	d.Press("5")
	d.WaitFor("chain holds")
	d.WaitMatch(`▸ 1303 `)
	d.refused(t, "not_found", "upload_bundle", `{"bundle_id":"none"}`)
	d.WaitMatch(`▸ 1304 .*not_found`)
	d.Press("g")
	d.WaitMatch(`▸ +1 .*create_state`)
	testkit.Eventually(t, "paging to reach the end", func() bool {
		d.Press("pgdown")
		return strings.Contains(d.Screen(), "▸ 1304")
	})
	d.Press("f")
	d.WaitGone("list_bundles")
	d.WaitFor("not_found")
	d.Type("anobody\r")
	d.WaitFor("No record matches")
	d.Press("esc")
	d.Type("/SET_POL\r")
	d.WaitMatch(`▸ 3 .*set_policy`)

	path := filepath.Join(string(h.Dir), "glados_audit.log")
	writeFile(t, path, strings.Replace(readFile(t, path), `"claude"`, `"clyde_"`, 1))
	d.Press("v")
	d.WaitFor("chain broken")
}

func TestABrokenLogShowsAndStopsReleases(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	path := filepath.Join(string(d.Dir), "glados_audit.log")
	must(t, os.Rename(path, path+".away"))
	writeFile(t, path, "")
	d.Press("r")
	d.Type(d.Token() + "\r")
	d.WaitFor("degraded_mode")
	d.WaitFor("audit degraded")
	if d.agent.Read(id).State != "held" {
		t.Fatal("released without a record")
	}
	must(t, os.Rename(path+".away", path))
	d.Confirm()
	d.WaitFor("audit ok")
}

func TestTamperedStateIsRepairedInTheConsole(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	d.Confirm()
	quit(t, d.Terminal)
	released := readFile(t, d.Dir.State())
	d.Terminal = d.Console()
	d.Press("4", "enter", "x", "y")
	d.WaitFor("has been given nothing")
	quit(t, d.Terminal)

	writeFile(t, d.Dir.State(), released)
	d.Terminal = d.Console()
	d.WaitFor("state tampered")
	d.refused(t, "degraded_mode", "read_artifact", `{"artifact_id":"`+id+`"}`)
	d.Confirm()
	d.refused(t, "pairing_required", "read_artifact", `{"artifact_id":"`+id+`"}`)
	d.Press("4", "p", "ctrl+u")
	d.Type("claude\r")
	d.Type(d.Token() + "\r")
	d.WaitFor("paired claude")
	if page := d.agent.Read(id); page.State != "denied" {
		t.Fatalf("%+v", page)
	}
}
