package e2e

import (
	"fmt"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestOneSearchNeedsOneToken(t *testing.T) {
	t.Parallel()
	h, source := testkit.NewHome(t), testkit.Project(t, map[string]string{
		"train.sh": `export "$@"; echo "epoch 1 loss=999"; echo "epoch 2 loss=$(( (hidden-30)*(hidden-30)/100 + seed ))"`,
		"sweep.yaml": `program: train.sh
description: A small network
command: [sh, train.sh, "${args_no_hyphens}"]
method: bayes
metric: {name: loss, goal: minimize}
run_cap: 30
parameters: {hidden: {values: [10, 20, 30, 40, 50, 60, 70, 80]}, seed: {min: 1, max: 3}, lr: {min: 0.001, max: 0.1, distribution: log_uniform_values}}
`})
	s := session{h, h.Console("--stage", source), source, h.Agent("claude")}
	listing, _ := s.agent.Call("list_bundles", "{}")
	contains(t, listing, `"description":"A small network","method":"bayes","metric":"loss","goal":"minimize","trials":30`, `"scale":"log"`)

	job := s.agent.Start(`"name":"tune","repeat_over":"seed","parameters":[{"name":"lr","values":["0.01"]}]`)
	id := s.agent.Request(job.ExperimentID, "results", "the best few")
	s.WaitMatch(`results of \w+ +\d\d:`)
	s.Press("enter")
	s.WaitMatch(`loss ↑ +hidden +seed`)
	s.Press("b")
	s.WaitFor("loss_mean")
	s.Confirm()
	s.WaitFor("Nothing waits")
	rows := strings.Split(strings.TrimSpace(s.agent.Read(id).Content), "\n")
	if len(rows) != 6 || rows[0] != "loss_mean,loss_stddev,loss_count,hidden" || rows[1] != "2,1,3,30" {
		t.Errorf("released: %q", rows)
	}

	submit := fmt.Sprintf(`{"bundle_id":%q,"name":"more",`, job.BundleID)
	s.refused(t, "not_found", "submit_experiment", submit+`"build_on":"`+strings.Repeat("0", 24)+`"}`)
	if text, _ := h.Agent("other").Call("submit_experiment", submit+`"build_on":"`+job.ExperimentID+`"}`); !strings.HasPrefix(text, "not_found") {
		t.Errorf("another agent built on it: %s", text)
	}
	widened := submit + `"build_on":"` + job.ExperimentID + `","trials":4,"parameters":[{"name":"seed","max":"256"}]}`
	s.refused(t, "approval_required", "submit_experiment", widened)
	s.WaitFor("▸ approval")
	s.Press("enter")
	s.WaitFor("seed: 256, declared maximum 3")
	s.Confirm()
	reply, _ := s.agent.Call("submit_experiment", widened)
	contains(t, reply, `"trials":4`)
}

func TestRandomAndPointsRunOnGLADOS(t *testing.T) {
	s, stock := onStock(t, rig.Source(t, rig.Manifest, rig.Program))
	for _, c := range []struct{ arguments, rows string }{
		{`"name":"points","method":"points","parameters":[{"name":"x","values":["3","1"]}]`, "0,9,3\n1,1,1\n"},
		{`"name":"random","method":"random","trials":9,"parameters":[{"name":"x","min":"2","max":"2"}]`, "0,4,2\n"},
	} {
		job := s.agent.Start(c.arguments)
		stock.Settle()
		s.agent.Must("get_experiment", fmt.Sprintf(`{"experiment_id":%q}`, job.ExperimentID), nil)
		id := s.agent.Request(job.ExperimentID, "results", "")
		s.WaitMatch(`results of \w+ +\d\d:`)
		s.Confirm()
		s.WaitFor("Nothing waits")
		if got := s.agent.Read(id).Content; got != "Experiment Run,square,x\n"+c.rows {
			t.Errorf("%s released: %q", c.arguments, got)
		}
		s.refused(t, "unsupported", "submit_experiment", fmt.Sprintf(`{"bundle_id":%q,"name":"b","method":"bayes","metric":"square","goal":"minimize"}`, job.BundleID))
	}
}
