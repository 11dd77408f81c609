package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

const lossSweep = "method: grid\nmetric: {name: loss, goal: minimize}\nparameters: {lr: {values: [0.25, 0.5]}}\n"

const argparseScript = `import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
lr = parser.parse_args().lr
for epoch in range(3):
    print(f"Loss so far, \x1b[1mloss={lr * (3 - epoch)}\x1b[0m")
`

func needPython(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("no python3")
	}
}

func TestOrdinaryProgramsRunUnchanged(t *testing.T) {
	t.Parallel()
	needPython(t)
	for name, files := range map[string]map[string]string{
		"argparse": {"train.py": argparseScript, "sweep.yaml": "program: train.py\n" + lossSweep},
		"in the style of Hydra": {
			"train.py": `import json, os, sys
config = dict(word.split("=") for word in sys.argv[1:])
os.makedirs("outputs/today"); os.chdir("outputs/today")
json.dump({"loss": float(config["lr"])}, open("metrics.json", "w"))`,
			"outputs/yesterday/metrics.json": `{"loss": 99}`,
			"sweep.yaml":                     "program: train.py\n" + `command: ["${env}", python, "${program}", "${args_no_hyphens}"]` + "\n" + lossSweep,
		},
		"a package": {
			"pkg/__init__.py": "", "pkg/train.py": argparseScript, "pkg/__main__.py": "from . import train",
			"sweep.yaml": `command: [python, -m, pkg, "${args}"]` + "\n" + lossSweep,
		},
		"a shell script": {
			"run.sh": "#!/bin/sh\nset -e\ncd \"$(dirname \"$0\")/src\"\npython train.py \"$@\" | tee ../train.log\n", "src/train.py": argparseScript,
			"sweep.yaml": "program: run.sh\n" + lossSweep,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const want = "Experiment Run,loss,lr\n0,0.25,0.25\n1,0.5,0.5\n"
			if got := testkit.NewHome(t).Sweep(testkit.Project(t, files), "results")[0]; got != want {
				t.Errorf("the agent was given:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestTryShowsMetricsOrTheRemedyWithNoPassphrase(t *testing.T) {
	t.Parallel()
	needPython(t)
	dir := filepath.Join(t.TempDir(), "home")
	try := func(args ...string) *exec.Cmd {
		return exec.Command(testkit.Binary(t), append([]string{"--home", dir, "try"}, args...)...)
	}
	source := testkit.Project(t, map[string]string{"train.py": argparseScript + `print("\x1b]0;title\x07end", end="")`, "sweep.yaml": "program: train.py\n" + lossSweep})
	contains(t, run(t, try(source), true), "Loss so far, loss=0.75\n", "\nend\n\nThe trial passed", "  loss  0.25\n")
	if out, err := try("--json", source).Output(); err != nil || string(out) != `{"passed":true,"metrics":{"loss":"0.25"}}`+"\n" {
		t.Errorf("got %s, %v", out, err)
	}

	writeFile(t, source+"/train.py", "import absent")
	contains(t, run(t, try(source), false), "Traceback", "error: the trial failed: ModuleNotFoundError", "python: PATH/TO/ENV/bin/python")
	if out, err := try("--json", source).Output(); err == nil || string(out) != `{"passed":false,"metrics":{}}`+"\n" {
		t.Errorf("got %s, %v", out, err)
	}
	if left, _ := filepath.Glob(dir + "/*/*"); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestASecretReachesOnlyTheProgramThatNamesIt(t *testing.T) {
	t.Parallel()
	const secret, sweep = "hunter2hunter2", "program: run.sh\n" + lossSweep
	h, script := testkit.NewHome(t), "#!/bin/sh\necho \"got <$TOKEN>\"; echo loss=${#TOKEN}; [ $1 = --lr=0.25 ]"
	named := testkit.Project(t, map[string]string{"run.sh": script, "sweep.yaml": sweep + "glados: {secrets: [TOKEN]}"})
	other := testkit.Project(t, map[string]string{"run.sh": script, "sweep.yaml": sweep})
	contains(t, run(t, h.Command("try", named), false), "glados-agent secret set TOKEN")
	set := h.Command("secret", "set", "TOKEN")
	set.Stdin = strings.NewReader(secret)
	run(t, set, true)
	contains(t, run(t, h.Command("try", named), false), "needs your token", "the secret TOKEN")

	terminal := testkit.StartTerminal(t, h.Command("try", named), 100, 30)
	terminal.Type(terminal.WaitMatch(`Type (\S{4}-\S{4}) to allow`)[1] + "\r")
	terminal.WaitFor("loss  14")
	h.WaitFree()

	released := h.Sweep(named, "results", "logs")
	contains(t, released[0], "0,14,0.25,passed")
	contains(t, released[1], "got <**************>")
	contains(t, run(t, h.Command("try", named), true), "got <**************>", "loss  14") // beside a broker
	contains(t, run(t, h.Command("try", other), true), "got <>")
	must(t, filepath.WalkDir(string(h.Dir), func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
				t.Errorf("%s holds the secret", path)
			}
		}
		return nil
	}))
}
