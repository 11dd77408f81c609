package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/experiment"
	"glados-agent/internal/state"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

const (
	addNums   = "../../examples/addnums"
	agentName = "bench"
	million   = 1_000_000
)

// fixture is a home on which a benchmark runs the binary.
type fixture struct {
	testkit.Home
	b *testing.B
}

func newFixture(b *testing.B) fixture { return fixture{testkit.NewHome(b), b} }

// unlimited gives the flags of a policy whose limits no benchmark meets. They are all still checked.
func (f fixture) unlimited(flags ...string) []string {
	text, limits := "limits:\n", policy.Limits{}
	for _, limit := range limits.All() {
		if limit.Value != &limits.Workers {
			text += fmt.Sprintf("  %s: %d\n", limit.Key, million)
		}
	}
	path := filepath.Join(f.b.TempDir(), "policy.yml")
	must(f.b, os.WriteFile(path, []byte(text), 0o600))
	return append(flags, "--policy", path)
}

// serve starts the broker with no console.
func (f fixture) serve(flags ...string) *testkit.Headless {
	return f.Headless(f.unlimited(flags...)...)
}

// gateway is what an agent's host runs.
func (f fixture) gateway() *exec.Cmd {
	return exec.Command(testkit.Binary(f.b), "--home", string(f.Dir), "mcp", "--agent", agentName)
}

func (f fixture) agent() *client { return overStdio(f.b, f.gateway()) }

// login starts a stand-in for stock GLADOS, whose runs end at once, and logs in to it.
func (f fixture) login() *stocktest.Server {
	stock := stocktest.Start(f.b)
	stock.Supply(nil)
	cmd := f.Command("login", stock.URL, "--ca", stock.CAFile, "--with-token")
	cmd.Stdin = strings.NewReader(stocktest.Token)
	run(f.b, cmd)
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
	id := c.query(sweeps.ListBundles, `{}`).Bundles[0].ID
	c.call(sweeps.UploadBundle, `{"bundle_id":%q}`, id)
	return id
}

// submit makes a new experiment, and returns its id.
func (c *client) submit(bundleID string) string {
	return c.query(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":%q}`, bundleID, newName()).ExperimentID
}

var names int

func newName() string {
	names++
	return fmt.Sprint("sweep ", names)
}

func (c *client) startExperiment(id string) {
	c.call(sweeps.StartExperiment, `{"experiment_id":%q}`, id)
}

// complete starts an experiment, and waits until the agent is shown its end.
func (c *client) complete(id string, trials int) {
	c.startExperiment(id)
	row := reply{Status: "RUNNING"}
	for row.Status == "RUNNING" {
		row = c.query(sweeps.GetExperiment, `{"experiment_id":%q,"wait_seconds":40}`, id)
	}
	if row.Status != "COMPLETED" || row.Finished != trials {
		c.tb.Fatalf("the run ended as %+v", row)
	}
}

// requestArtifact returns the artifact's id at once. The download goes on in the background.
func (c *client) requestArtifact(experimentID, kind string) string {
	return c.query(sweeps.RequestArtifact, `{"experiment_id":%q,"kind":%q}`, experimentID, kind).ArtifactID
}

// timeUntilSealed times from a request until a new artifact's file is sealed, which the
// agent is never told. It also returns the artifact's content, which the caller must close.
func (f fixture) timeUntilSealed(request func()) (time.Duration, *state.Blob) {
	blobs, err := state.OpenBlobs(f.Dir.Sealed(), "artifacts", f.Vault)
	must(f.b, err)
	before := f.SealedArtifacts()
	var added []string
	elapsed := timed(func() {
		request()
		testkit.Eventually(f.b, "the artifact to be sealed", func() bool {
			added = slices.DeleteFunc(f.SealedArtifacts(), func(id string) bool { return slices.Contains(before, id) })
			return len(added) > 0
		})
	})()
	content, err := blobs.Open(added[0])
	must(f.b, err)
	return elapsed, content
}

func addNumsManifest(b *testing.B) *experiment.Experiment {
	text, err := os.ReadFile(filepath.Join(addNums, "manifest.yml"))
	must(b, err)
	m, err := experiment.Parse(text)
	must(b, err)
	return m
}
