package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/githubtest"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

func TestLoginSettlingAndAbandoningOnStockGLADOS(t *testing.T) {
	s := newSession(t, rig.Program)
	stock, github := stocktest.Start(t), githubtest.Start(t)
	stock.Identify(github.Login)
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(stock.CA)+string(github.CA))
	s.Type("L" + stock.URL + "\r\r\r" + github.URL + "\r\r\r")
	s.WaitFor("--ca")
	enterCode := github.Hold()
	s.Type("L" + stock.URL + "\r" + ca + "\r\r" + github.URL + "\r\r\r")
	s.WaitMatch(`(?s)` + githubtest.UserCode + `.*expires in 1\dm`)
	enterCode()
	s.WaitFor("alice@127.0.0.1")
	s.WaitFor("no remote audit")

	_, id := s.held("remote", "")
	s.Confirm()
	if got := s.agent.Read(id).Content; got != rig.Results {
		t.Fatalf("%q", got)
	}

	stock.Set(stocktest.RunnerCrash, true)
	var lost struct {
		ID string `json:"experiment_id"`
	}
	s.agent.Must("submit_experiment", fmt.Sprintf(`{"bundle_id":%q,"name":"lost"}`, s.agent.Run(`"name":"remote"`).BundleID), &lost)
	start := fmt.Sprintf(`{"experiment_id":%q}`, lost.ID)
	stock.Drop(glados.RouteStart, stocktest.Before)
	s.refused(t, "outcome_unknown", "start_experiment", start)
	s.WaitFor("no answer to start_experiment")
	s.Press("enter", "n")
	s.WaitFor("✓ settled")
	s.agent.Must("start_experiment", start, nil)
	s.Press("2", "R")
	s.WaitMatch(`lost +● running`)
	s.Press("g", "x", "y")
	s.WaitMatch(`lost +! abandoned`)

	s.Press("L", "o")
	s.WaitFor("● embedded engine")
}

func TestLoginCommand(t *testing.T) {
	t.Parallel()
	h, stock, github := testkit.NewHome(t), stocktest.Start(t), githubtest.Start(t)
	withToken := func(token string, ok bool, args ...string) string {
		cmd := h.Command(append([]string{"login", stock.URL, "--with-token"}, args...)...)
		cmd.Stdin = strings.NewReader(token + "\r\n")
		return run(t, cmd, ok)
	}
	contains(t, withToken(stocktest.Token, false), "--ca")
	contains(t, withToken("bad", false, "--ca", stock.CAFile), "could not confirm the token")
	contains(t, withToken("tok-noemail-frank", true, "--ca", stock.CAFile), "public email")
	contains(t, run(t, h.Command("login", "http://127.0.0.1:1"), false), "https")

	stock.Identify(github.Login)
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(stock.CA)+string(github.CA))
	device := []string{"login", stock.URL, "--ca", ca, "--github-url", github.URL}
	github.Script(githubtest.Denied)
	contains(t, run(t, h.Command(device...), false), "denied")
	contains(t, run(t, h.Command(device...), true), githubtest.UserCode, "expires in", "as alice")
	if paths := testkit.Search(t, string(h.Dir), testkit.Needle(github.Tokens()[0].Access.Reveal())); paths != nil {
		t.Errorf("the token is in %s", paths)
	}
	contains(t, run(t, h.Command("logout"), true), "Logged out")
	contains(t, run(t, h.Command("logout"), true), "Not logged in")
}
