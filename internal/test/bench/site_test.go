package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

const (
	addNums   = "../../examples/addnums"
	agentName = "bench"
	million   = 1_000_000
)

// site is a home on which a benchmark runs the binary.
type site struct {
	testkit.Home
	b *testing.B
}

func newSite(b *testing.B) site { return site{testkit.NewHome(b), b} }

// unlimited gives the flags of a policy whose limits no benchmark meets. They are all still checked.
func (s site) unlimited(flags ...string) []string {
	text, limits := "limits:\n", policy.Limits{}
	for _, limit := range limits.All() {
		if limit.Value != &limits.Workers {
			text += fmt.Sprintf("  %s: %d\n", limit.Key, million)
		}
	}
	path := filepath.Join(s.b.TempDir(), "policy.yml")
	must(s.b, os.WriteFile(path, []byte(text), 0o600))
	return append(flags, "--policy", path)
}

// serve starts the facade with no console.
func (s site) serve(flags ...string) *testkit.Headless { return s.Headless(s.unlimited(flags...)...) }

// gateway is what an agent's host runs.
func (s site) gateway() *exec.Cmd {
	return exec.Command(testkit.Binary(s.b), "--home", string(s.Dir), "mcp", "--agent", agentName)
}

func (s site) agent() *client { return overStdio(s.b, s.gateway()) }

// login starts a stand-in for stock GLADOS, whose runs end at once, and logs in to it.
func (s site) login() *stocktest.Server {
	stock := stocktest.Start(s.b)
	stock.Supply(nil)
	cmd := s.Command("login", stock.URL, "--ca", stock.CAFile, "--with-token")
	cmd.Stdin = strings.NewReader(stocktest.Token)
	run(s.b, cmd)
	return stock
}

// run returns what a command that must succeed wrote to its standard output.
func run(tb testing.TB, cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// upload uploads the first bundle, and returns its id.
func (c *client) upload() string {
	id := c.ask(sweeps.ListBundles, `{}`).Bundles[0].ID
	c.call(sweeps.UploadBundle, `{"bundle_id":%q}`, id)
	return id
}

// submit makes a new experiment, and returns its id.
func (c *client) submit(bundleID string) string {
	return c.ask(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":%q}`, bundleID, newName()).ExperimentID
}

var names int

func newName() string {
	names++
	return fmt.Sprint("sweep ", names)
}

// complete starts an experiment, and waits until all its trials have run.
func (c *client) complete(id string, trials int) {
	c.call(sweeps.StartExperiment, `{"experiment_id":%q}`, id)
	row := reply{Status: "RUNNING"}
	for row.Status == "RUNNING" {
		row = c.ask(sweeps.GetExperiment, `{"experiment_id":%q,"wait_seconds":40}`, id)
	}
	if row.Status != "COMPLETED" || row.Finished != trials {
		c.tb.Fatalf("the run ended as %+v", row)
	}
}

// fetch asks for an output, and returns the artifact's id once it is sealed.
func (c *client) fetch(experimentID, kind string) string {
	return c.ask(sweeps.RequestArtifact, `{"experiment_id":%q,"kind":%q}`, experimentID, kind).ArtifactID
}
