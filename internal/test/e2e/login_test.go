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
	d := newDesk(t, rig.Program)
	stock, github := stocktest.Start(t), githubtest.Start(t)
	stock.Identify(github.Login)
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(stock.CA)+string(github.CA))
	d.Type("L" + stock.URL + "\r\r\r" + github.URL + "\r\r")
	d.WaitFor("--ca")
	enterCode := github.Hold()
	d.Type("L" + stock.URL + "\r" + ca + "\r\r" + github.URL + "\r\r")
	d.WaitMatch(`(?s)` + githubtest.UserCode + `.*expires in 1\dm`)
	enterCode()
	d.WaitFor("alice@127.0.0.1")
	d.WaitFor("no remote audit")

	_, id := d.held("remote", "")
	d.Confirm()
	if got := d.agent.Read(id).Content; got != rig.Results {
		t.Fatalf("%q", got)
	}

	stock.Set(stocktest.RunnerCrash, true)
	var lost struct {
		ID string `json:"experiment_id"`
	}
	d.agent.Must("submit_experiment", fmt.Sprintf(`{"bundle_id":%q,"name":"lost"}`, d.agent.Run(`"name":"remote"`).BundleID), &lost)
	start := fmt.Sprintf(`{"experiment_id":%q}`, lost.ID)
	stock.Drop(glados.RouteStart, stocktest.Before)
	d.refused(t, "outcome_unknown", "start_experiment", start)
	d.WaitFor("no answer to start_experiment")
	d.Press("enter", "n")
	d.WaitFor("✓ settled")
	d.agent.Must("start_experiment", start, nil)
	d.Press("2", "R")
	d.WaitMatch(`lost +● running`)
	d.Press("g", "x", "y")
	d.WaitMatch(`lost +! abandoned`)

	d.Press("L", "o")
	d.WaitFor("● embedded engine")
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
