// Package rig runs a real broker inside a test's own process, with a clock that the test can move.
package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/nodes"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// Catalog is the tools of the built binary.
var Catalog = facade.Catalog(new(sweeps.Module), new(resources.Module), new(nodes.Module))

// Rig is an open broker on a throwaway home. The test's TestMain must call sandbox.Main.
type Rig struct {
	testing.TB
	testkit.Home
	Gate      *facade.Gate
	Sweeps    *sweeps.Module
	Nodes     *nodes.Module
	Resources *resources.Module
	// Local, if set before Open, keeps to the engine in spite of a login.
	Local bool
	// Disk, if set before Open, stands under the audit log.
	Disk audit.Disk

	skew atomic.Int64
}

// New opens a broker whose policy is the default, less the limit on calls a second.
func New(tb testing.TB) *Rig {
	r := &Rig{TB: tb, Home: testkit.NewHome(tb)}
	r.Open()
	tb.Cleanup(r.Close)
	r.Policy(func(p *policy.Policy) { p.Limits.CallsPerSecond = 1_000_000 })
	return r
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Open opens the home again after Close.
func (r *Rig) Open() {
	r.Helper()
	r.Must(r.TryOpen())
}

// TryOpen is Open for a home that may be beyond opening.
func (r *Rig) TryOpen() error {
	module := &sweeps.Module{Local: r.Local}
	named := &resources.Module{Bundles: module}
	r.Nodes = new(nodes.Module)
	gate, err := facade.Open(facade.Options{Home: r.Dir, Vault: r.Vault, Disk: r.Disk, Now: func() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) }}, module, named, r.Nodes)
	if err != nil {
		return err
	}
	r.Gate, r.Sweeps, r.Resources = gate, module, named
	return gate.Start()
}

// Close closes the broker, if it is open. A log that the test broke may fail to close.
func (r *Rig) Close() { _ = r.Gate.Close() }

// Restart is Close and Open.
func (r *Rig) Restart() {
	r.Helper()
	r.Close()
	r.Open()
}

// Advance moves the broker's clock on.
func (r *Rig) Advance(d time.Duration) { r.skew.Add(int64(d)) }

// Policy edits the policy in force.
func (r *Rig) Policy(edit func(*policy.Policy)) {
	r.Helper()
	p := r.Gate.Rules.Policy()
	edit(&p)
	r.Must(r.Gate.Rules.SetPolicy(p))
}

// Stock starts a stand-in for stock GLADOS, and logs in to it.
func (r *Rig) Stock() *stocktest.Server {
	r.Helper()
	s := stocktest.Start(r.TB)
	_, err := r.Sweeps.Logins.WithToken(r.Context(), sweeps.Server{URL: s.URL, CA: s.CA}, keys.NewSecret(stocktest.Token))
	r.Must(err)
	return s
}

// Manifest sweeps x from 1 to 3 over Program.
const Manifest = `name: squares
hyperparameters:
  - {name: x, type: integer, min: 1, max: 3, step: 1, default: -1, useDefault: false}
trialResult: out.csv
timeout: 60
`

// Program writes the square of x.
const Program = `#!/usr/bin/env python3
import configparser, sys
config = configparser.ConfigParser()
config.read(sys.argv[1])
x = config.getint("DEFAULT", "x")
open("out.csv", "w").write(f"square\n{x * x}\n")
`

// Results is what Manifest and Program give.
const Results = "Experiment Run,square,x\n0,1,1\n1,4,2\n2,9,3\n"

// Source writes an experiment's folder.
func Source(tb testing.TB, manifest, program string) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, text := range map[string]string{"manifest.yml": manifest, "main.py": program} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// Stage stages an experiment, and returns its bundle's id.
func (r *Rig) Stage(manifest, program string) string {
	r.Helper()
	staged, _, err := r.Sweeps.Bundles.Stage(Source(r.TB, manifest, program), bundle.Access{})
	r.Must(err)
	return staged.ID
}

// Confirm types the token of what was just prepared.
func (r *Rig) Confirm(c *facade.Confirmation, err error) {
	r.Helper()
	r.Must(err)
	defer c.Close()
	r.Must(c.Confirm(c.Token(), facade.Attention{}))
}

// Release releases a view of an artifact.
func (r *Rig) Release(id string, spec view.Spec) {
	r.Helper()
	r.Confirm(r.Gate.Artifacts.Release(r.Context(), id, &spec))
}

// Item waits for an item of that kind in the queue, and returns the newest.
func (r *Rig) Item(kind facade.ItemKind) facade.Item {
	r.Helper()
	return r.await("an item of the kind "+string(kind), func(item facade.Item) bool { return item.Kind == kind })
}

// Await waits for the item with that id.
func (r *Rig) Await(id string) facade.Item {
	r.Helper()
	return r.await("the item "+id, func(item facade.Item) bool { return item.ID == id })
}

func (r *Rig) await(what string, match func(facade.Item) bool) (found facade.Item) {
	r.Helper()
	testkit.Eventually(r.TB, what, func() bool {
		for _, item := range r.Gate.Queue.Items() {
			if match(item) {
				found = item
			}
		}
		return found.ID != ""
	})
	return found
}

// Choose answers an item's question with a key.
func (r *Rig) Choose(item facade.Item, key string) error {
	for _, choice := range item.Choices {
		if choice.Key == key {
			return choice.Do(r.Context())
		}
	}
	return fmt.Errorf("%q has no choice %s", item.Title, key)
}

// Restage prepares the staging of a bundle's source as it is now.
func (r *Rig) Restage(id string) (*facade.Confirmation, error) {
	for _, staged := range r.Sweeps.Bundles.List() {
		if staged.ID == id {
			return r.Sweeps.Bundles.Open(staged.Source, staged.Access)
		}
	}
	return nil, facade.ErrGone
}

// Agent calls the broker as a transport would.
type Agent struct {
	tools.Identity
	r *Rig

	mu         sync.Mutex
	transcript []byte
}

// Agent is an unpaired caller on the socket.
func (r *Rig) Agent(name string) *Agent { return &Agent{Identity: tools.Identity{Name: name}, r: r} }

// Reply holds the commonly read fields of any tool's reply.
type Reply struct {
	ExperimentID string `json:"experiment_id"`
	Status       string `json:"status"`
	JobID        string `json:"job_id"`
	ApprovalID   string `json:"approval_id"`
	ArtifactID   string `json:"artifact_id"`
	State        string `json:"state"`
	Note         string `json:"note"`
	Content      string `json:"content"`
	NextCursor   string `json:"next_cursor"`

	JSON []byte `json:"-"`
}

// Try makes a call whose arguments are the JSON that format gives.
func (a *Agent) Try(tool, format string, values ...any) (Reply, *tools.Failure) {
	data, failure := a.r.Gate.Calls.Call(context.Background(), a.Identity, tool, fmt.Appendf(nil, format, values...))
	a.mu.Lock()
	defer a.mu.Unlock()
	if failure != nil {
		a.transcript = fmt.Appendln(a.transcript, tool, failure.Error())
		return Reply{}, failure
	}
	a.transcript = fmt.Appendln(a.transcript, tool, string(data))
	reply := Reply{JSON: data}
	if err := json.Unmarshal(data, &reply); err != nil {
		a.r.Errorf("%s answered %s: %v", tool, data, err)
	}
	return reply, nil
}

// Call is Try for a call that must succeed.
func (a *Agent) Call(tool, format string, values ...any) Reply {
	a.r.Helper()
	reply, failure := a.Try(tool, format, values...)
	if failure != nil {
		a.r.Fatalf("%s: %v", tool, failure)
	}
	return reply
}

// Refused is Try for a call that must fail with the code.
func (a *Agent) Refused(code tools.Code, tool, format string, values ...any) tools.Failure {
	a.r.Helper()
	reply, failure := a.Try(tool, format, values...)
	if failure == nil || failure.Code != code {
		a.r.Fatalf("%s: got %s %v, want %s", tool, reply.JSON, failure, code)
		return tools.Failure{}
	}
	return *failure
}

// Transcript is every reply so far, one a line after its tool's name.
func (a *Agent) Transcript() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return string(a.transcript)
}

// Submit uploads a bundle and submits it as declared, and returns the experiment's id.
func (a *Agent) Submit(bundleID, name string) string {
	a.r.Helper()
	a.Call(sweeps.UploadBundle, `{"bundle_id":%q}`, bundleID)
	return a.Call(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":%q}`, bundleID, name).ExperimentID
}

// Run is Submit, then a start and a wait for the end.
func (a *Agent) Run(bundleID, name string) string {
	a.r.Helper()
	id := a.Submit(bundleID, name)
	a.Call(sweeps.StartExperiment, `{"experiment_id":%q}`, id)
	a.Call(sweeps.GetExperiment, `{"experiment_id":%q,"wait_seconds":45}`, id)
	return id
}

// Request asks for an output, and returns the artifact's id once it is in the queue.
func (a *Agent) Request(experimentID string, kind view.Kind) string {
	a.r.Helper()
	return a.r.Await(a.Call(sweeps.RequestArtifact, `{"experiment_id":%q,"kind":%q}`, experimentID, kind).ArtifactID).ID
}

// Read returns all pages of a released artifact.
func (a *Agent) Read(artifactID string) string {
	a.r.Helper()
	page := a.Call(tools.ReadArtifact, `{"artifact_id":%q}`, artifactID)
	content := []byte(page.Content)
	for page.NextCursor != "" {
		page = a.Call(tools.ReadArtifact, `{"artifact_id":%q,"cursor":%q}`, artifactID, page.NextCursor)
		content = append(content, page.Content...)
	}
	return string(content)
}
