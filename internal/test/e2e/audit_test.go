package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/audit"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestLogTabFiltersFollowsAndVerifies(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	must(t, h.Headless("--policy", writeFile(t, filepath.Join(t.TempDir(), "p"), "limits: {calls_per_second: 100000}")).Stop())
	// The broker counts repeated calls in one record, so a long log is written directly.
	log, err := audit.Open(string(h.Dir), h.Vault.AuditKey(), audit.Options{})
	must(t, err)
	for range 1300 {
		log.Note(audit.Record{Agent: "claude", Action: "list_bundles", Result: audit.Success})
	}
	must(t, log.Close())
	s := session{Home: h, Terminal: h.Console(), agent: h.Agent("claude")}
	s.Press("5")
	s.WaitFor("chain holds")
	s.WaitMatch(`▸ 1303 `)
	s.refused(t, "not_found", "upload_bundle", `{"bundle_id":"none"}`)
	s.WaitMatch(`▸ 1304 .*not_found`)
	s.Press("g")
	s.WaitMatch(`▸ +1 .*create_state`)
	testkit.Eventually(t, "paging to reach the end", func() bool {
		s.Press("pgdown")
		return strings.Contains(s.Screen(), "▸ 1304")
	})
	s.Press("f")
	s.WaitGone("list_bundles")
	s.WaitFor("not_found")
	s.Type("anobody\r")
	s.WaitFor("No record matches")
	s.Press("esc")
	s.Type("/SET_POL\r")
	s.WaitMatch(`▸ 3 .*set_policy`)

	path := filepath.Join(string(h.Dir), "glados_audit.log")
	writeFile(t, path, strings.Replace(readFile(t, path), `"claude"`, `"clyde_"`, 1))
	s.Press("v")
	s.WaitFor("chain broken")
}

func TestABrokenLogShowsAndStopsReleases(t *testing.T) {
	s := newSession(t, rig.Program)
	_, id := s.held("first", "")
	path := filepath.Join(string(s.Dir), "glados_audit.log")
	must(t, os.Rename(path, path+".away"))
	writeFile(t, path, "")
	s.Press("r")
	s.Type(s.Token() + "\r")
	s.WaitFor("degraded_mode")
	s.WaitFor("audit degraded")
	if s.agent.Read(id).State != "held" {
		t.Fatal("released without a record")
	}
	must(t, os.Rename(path+".away", path))
	s.Confirm()
	s.WaitFor("audit ok")
}

func TestTamperedStateIsRepairedInTheConsole(t *testing.T) {
	s := newSession(t, rig.Program)
	_, id := s.held("first", "")
	s.Confirm()
	quit(t, s.Terminal)
	released := readFile(t, s.Dir.State())
	s.Terminal = s.Console()
	s.Press("4", "enter", "x", "y")
	s.WaitFor("has been given nothing")
	quit(t, s.Terminal)

	writeFile(t, s.Dir.State(), released)
	s.Terminal = s.Console()
	s.WaitFor("state tampered")
	s.refused(t, "degraded_mode", "read_artifact", `{"artifact_id":"`+id+`"}`)
	s.Confirm()
	s.refused(t, "pairing_required", "read_artifact", `{"artifact_id":"`+id+`"}`)
	s.Press("4", "p", "ctrl+u")
	s.Type("claude\r")
	s.Type(s.Token() + "\r")
	s.WaitFor("paired claude")
	if page := s.agent.Read(id); page.State != "denied" {
		t.Fatalf("%+v", page)
	}
}
