package facade_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func runAsOperator(t *testing.T, r *rig.Rig, program string) string {
	t.Helper()
	var zip bytes.Buffer
	frozen, err := bundle.Freeze(rig.Source(t, rig.Manifest, program), bundle.Access{}, &zip)
	r.Must(err)
	id, err := r.Sweeps.Runner.Start(t.Context(), sweeps.Run{Name: "private", Bundle: frozen, Zip: zip.Bytes()})
	r.Must(err)
	return id
}

func TestToAgentsTheOperatorsRunDoesNotExist(t *testing.T) {
	r := rig.New(t)
	r.Policy(func(p *policy.Policy) { p.Limits.RunningExperiments, p.Limits.Workers = 1, 8 })
	agent, staged := r.Agent("claude"), r.Stage(rig.Manifest, rig.Program)
	views := func() (text string) {
		before := len(agent.Transcript())
		for _, tool := range []string{"list_bundles", "list_experiments", "get_access"} {
			agent.Call(tool, `{}`)
		}
		return agent.Transcript()[before:]
	}
	before := views()
	id := runAsOperator(t, r, "#!/usr/bin/env python3\nimport time\ntime.sleep(600)\n")
	if r.Restart(); views() != before {
		t.Errorf("the run shows:\n%s", agent.Transcript())
	}
	for tool, arguments := range map[string]string{
		"get_experiment": `{"experiment_id":%q}`, "start_experiment": `{"experiment_id":%q}`, "cancel_experiment": `{"experiment_id":%q}`,
		"delete_experiment": `{"experiment_id":%q}`, "update_experiment": `{"experiment_id":%q,"name":"n"}`,
		"request_artifact":  `{"experiment_id":%q,"kind":"results"}`,
		"submit_experiment": `{"bundle_id":"` + staged + `","name":"n","method":"random","build_on":%q}`,
	} {
		if ours, unknown := agent.Refused(tools.NotFound, tool, arguments, id), agent.Refused(tools.NotFound, tool, arguments, strings.Repeat("0", 24)); ours.Advice != unknown.Advice {
			t.Errorf("%s tells it from an unknown id: %v", tool, ours)
		}
	}
	agent.Request(agent.Run(staged, "beside it"), view.Results) // which returns once it has ended
	if e := r.Sweeps.Experiments.Get(id); e.Status != glados.Running || e.Submission.Source == "" {
		t.Errorf("it became %+v", e.Progress)
	}
}

func TestACopyOfTheResultsSoFarIsNeverAnAgentsFinalOne(t *testing.T) {
	r, data := rig.New(t), t.TempDir()
	r.Policy(func(p *policy.Policy) { p.Limits.RunningExperiments, p.Limits.Workers = 1, 2 })
	pipe := filepath.Join(data, "pipe")
	r.Must(syscall.Mkfifo(pipe, 0o600))
	program := "#!/usr/bin/env python3\nimport sys\nif 'x = 3' in open(sys.argv[1]).read(): open('" + pipe + "').read()\nopen('out.csv', 'w').write('y\\n1\\n')\n"
	staged, _, err := r.Sweeps.Bundles.Stage(rig.Source(t, rig.Manifest, program), bundle.Access{Data: []string{data}})
	r.Must(err)
	agent, experiments := r.Agent("claude"), r.Sweeps.Experiments
	id := agent.Submit(staged.ID, "slow")
	agent.Call("start_experiment", `{"experiment_id":%q}`, id)
	testkit.Eventually(t, "two trials", func() bool { return experiments.Get(id).Current == 2 })
	r.Must(r.Sweeps.Runner.Wait(t.Context(), runAsOperator(t, r, rig.Program))) // it does not wait its turn

	fetched := func() string {
		artifact, err := experiments.Fetch(t.Context(), id, view.Results)
		r.Must(err)
		path := filepath.Join(t.TempDir(), "results.csv")
		r.Must(r.Gate.Artifacts.Export(artifact, path, false))
		text, err := os.ReadFile(path)
		r.Must(err)
		return string(text)
	}
	const soFar = "Experiment Run,y,x\n0,1,1\n1,1,2\n"
	if got := fetched(); got != soFar {
		t.Errorf("so far:\n%s", got)
	}
	artifact := agent.Call("request_artifact", `{"experiment_id":%q,"kind":"results"}`, id).ArtifactID
	r.Must(os.WriteFile(pipe, nil, 0o600))
	r.Await(artifact)
	r.Release(artifact, view.Spec{})
	if got, own := agent.Read(artifact), fetched(); got != soFar+"2,1,3\n" || own != got {
		t.Errorf("the agent got:\n%s\nand the operator:\n%s", got, own)
	}
}

func TestTheOperatorReadsAndExportsBothBackEndsWhileLoggedIn(t *testing.T) {
	r := rig.New(t)
	r.Stock()
	agent, experiments := r.Agent("claude"), r.Sweeps.Experiments
	onServer := agent.Run(r.Stage(rig.Manifest, rig.Program), "remote")
	own := runAsOperator(t, r, rig.Program)
	r.Must(r.Sweeps.Runner.Wait(t.Context(), own))
	for name, want := range map[string]struct{ id, file string }{"remote": {onServer, "archive.zip"}, "private": {own, "trials/2/run.sh"}} {
		e, err := experiments.Find(t.Context(), name)
		r.Must(err)
		table, err := experiments.Results(t.Context(), e.ID)
		r.Must(err)
		dir := t.TempDir()
		_, err = experiments.Export(t.Context(), e.ID, dir, nil)
		r.Must(err)
		exported, _ := os.ReadFile(filepath.Join(dir, "results.csv"))
		if _, err := os.Stat(filepath.Join(dir, want.file)); err != nil || e.ID != want.id || bytes.Count(table, []byte("\n")) != 4 || !bytes.Equal(table, exported) {
			t.Errorf("%s is %s, with %v, the results %q and the export %q", name, e.ID, err, table, exported)
		}
	}
}
