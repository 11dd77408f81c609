package policy_test

import (
	"reflect"
	"strings"
	"testing"

	"glados-agent/facade/policy"
)

func TestSlurmIsRead(t *testing.T) {
	for text, want := range map[string]*policy.Slurm{
		"":          nil,
		"slurm: {}": {Jobs: 4},
		"slurm: {jobs: 2, options: [--gres=gpu:1, --time=04:00:00, -pgpu, --exclusive, '--nodelist=a,b']}": {
			Jobs: 2, Options: []string{"--gres=gpu:1", "--time=04:00:00", "-pgpu", "--exclusive", "--nodelist=a,b"},
		},
	} {
		if p, err := policy.Read(strings.NewReader(text)); err != nil || !reflect.DeepEqual(p.Slurm, want) {
			t.Errorf("%q gave %+v, %v", text, p.Slurm, err)
		}
	}
}

func TestABadSlurmKeyIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"true":                        "must be a mapping",
		"{job: 2}":                    `unknown key "job"`,
		"{jobs: 0}":                   "from 1 to 500",
		"{jobs: 1.5}":                 "from 1 to 500",
		"{jobs: 501}":                 "from 1 to 500",
		"{options: --time=5}":         "must be a list",
		"{options: [-p, gpu]}":        "--name=value",
		"{options: [--time 5]}":       "--name=value",
		"{options: [script.sh]}":      "--name=value",
		"{options: [-a0-9]}":          "--name=value",
		`{options: ["--comment=\n"]}`: "--name=value",
		"{options: [--export=ALL]}":   "decides that itself",
		"{options: [--arr=1-9]}":      "decides that itself",
		"{options: [--output=x]}":     "decides that itself",
	} {
		if _, err := policy.Read(strings.NewReader("slurm: " + text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
