package scaffold

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/experiment"
)

type files map[string]string

// enter makes the files in a new working folder.
func (f files) enter(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range f {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
}

// run runs a sweep file's first trial, and returns what it printed.
func run(t *testing.T, p Program, sweep []byte) []byte {
	t.Helper()
	m, err := experiment.Parse(sweep)
	if err != nil || len(m.Warnings) > 0 {
		t.Fatalf("%v %v in\n%s", err, m, sweep)
	}
	c, err := m.Trial(0).Command(experiment.Launch{Interpreter: "python3"})
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.Folder, append(os.Environ(), c.Env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, &stderr, sweep)
	}
	return out
}

const parser = "import argparse\np = argparse.ArgumentParser()\nadd = p.add_argument\n"

func TestFromAProgramToASweepThatRunsIt(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("no python3")
	}
	const show = "\nprint(*vars(p.parse_args()).values())"
	for name, c := range map[string]struct {
		files         files
		program       string
		swept         string // by the user; empty takes the proposal
		sweep, prints string
	}{
		"argparse": {
			files: files{"a.py": parser + `add("--lr", type=float, default=3e-4); add("--epochs", type=int, default=9); add("--batch-size", type=int, default=64)
add("--dropout", type=float, default=0); add("--momentum", default=.9); add("--optimizer", choices=["adam", "no"], default="adam"); add("--sizes", nargs="+")` + show},
			program: "a.py", prints: "0.0003 9 64 0.0 0.9 adam None",
			sweep: `program: a.py
method: bayes
metric: {name: loss, goal: minimize}
run_cap: 50
parameters:
  lr: {distribution: log_uniform_values, min: 3e-5, max: 0.003}
  batch-size: {values: [32, 64, 128]}
  dropout: {min: 0.0, max: 0.5}
  momentum: {min: 0.7, max: 0.99}
  optimizer: {values: [adam, "no"]}
`},
		"switches and required options": {
			files: files{"data/x": "", "a.py": parser + `add("data"); add("--fast", action="store_true"); add("--amp", action=argparse.BooleanOptionalAction, default=True)
add("--bias", type=bool, default=True); add("--out-dir", required=True); add("-n", type=int, required=True)` + show},
			program: "a.py", swept: "fast no-amp bias", prints: "data False True True out 1",
			sweep: `  - ${args_no_boolean_flags}
  - data
  - -n
  - "1"
method: grid
metric: {name: loss, goal: minimize}
parameters:
  fast: {values: [false, true]}
  no-amp: {values: [false, true]}
  bias: {values: ["True", ""]}
  out-dir: {value: out}
`},
		"a subcommand, and options with no --name": {
			files:   files{"scripts/a.py": parser + `s = p.add_subparsers(); s.add_parser("test"); add = s.add_parser("train").add_argument; add("lr", type=float); add("-d", dest="depth", default=2)` + show},
			program: "scripts/a.py", prints: "0.001 2", sweep: "  - train\n  - -d\n  - ${depth}\n  - ${lr}\n",
		},
		"a package, with its parser in another module": {
			files:   files{"src/pkg/__init__.py": "", "src/pkg/cli.py": parser + `add("--lr", default=.1)`, "src/pkg/train.py": "from .cli import p" + show},
			program: "src/pkg/train.py", prints: "0.1", sweep: "program: pkg.train\ncommand:\n  - ${interpreter}\n  - -m\n",
		},
		"a package by its name": {files: files{"pkg/__main__.py": parser + `add("--x", default=5)` + show}, program: "pkg", prints: "5", sweep: "x: {min: 3, max: 10}"},
		"a script that fails before it parses": {
			files:   files{"a.py": "import sys\nassert sys.argv[1:]\n" + parser + `p.add_argument("--lr", type=float, default=.1, help=__name__)` + show},
			program: "a.py", prints: "0.1", sweep: "min: 0.01, max: 1.0",
		},
		"wandb.config": {
			files: files{
				"wandb.py": "import types\ndef init(config): pass\nconfig = types.SimpleNamespace(lr=1, layers=2, get=lambda k, d: d)",
				"a.py":     "import wandb\nwandb.init(config={'layers': 4})\nc = wandb.config\nprint(c.lr, wandb.config.get('dropout', .2))",
			},
			program: "a.py", prints: "1 0.2",
			sweep: "  layers: {min: 2, max: 8}\n  lr: {distribution: log_uniform_values, min: 0.0001, max: 0.01}\n  dropout: {min: 0.0, max: 0.5}\n",
		},
		"Python's environment": {
			files:   files{"a.py": "import os\nprint(float(os.environ.get('LR', '0.5')), os.getenv('NOPE'))"},
			program: "a.py", prints: "0.5 None", sweep: "  env:\n    LR: ${LR}\n",
		},
		"a shell's arguments and variables": {
			files:   files{"a.sh": "#!/bin/sh\n# x=${OLD:-1}\nname=${1:-me}\nlr=\"$2\"\necho $name $lr ${DEPTH:-3}"},
			program: "a.sh", prints: "me 0.001 3", sweep: "  - ${program}\n  - me\n  - ${lr}\n",
		},
		"a shell's options": {
			files:   files{"a.sh": "#!/bin/sh\nLR=0.2\nwhile [ $# -gt 0 ]; do case $1 in\n --lr) LR=$2; shift 2;;\n *) exit 1;;\nesac; done; echo $LR"},
			program: "a.sh", prints: "0.2", sweep: "${args_no_equals}",
		},
		"a shell that hands on its arguments": {
			files:   files{"a.sh": "#!/bin/sh\nexec python3 -u b.py \\\n \"$@\"", "b.py": parser + `add("--lr", default=.1)` + show},
			program: "a.sh", prints: "0.1", sweep: "program: a.sh\nmethod",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.files.enter(t)
			p, err := Locate(c.program)
			if err != nil || p.Folder != "." {
				t.Fatal(p, err)
			}
			plan := Plan{Program: p, Usage: p.ShellUsage(), Given: map[string]string{}, Metric: "loss", Goal: experiment.Minimize}
			if delegate, ok := p.Delegate(); ok {
				plan.Usage, _ = ReadUsage(run(t, p, delegate.Probe(9)))
			} else if p.Language == Python {
				plan.Usage, _ = ReadUsage(run(t, p, p.Probe(9)))
			}
			if plan.Swept = strings.Fields(c.swept); c.swept == "" {
				plan.Swept = plan.Usage.Suggest()
			}
			for _, o := range plan.Usage.Options {
				if o.Required {
					plan.Given[o.Name], _ = p.Guess(o)
				}
			}
			if got := strings.TrimSpace(string(run(t, p, plan.FirstTrial(9)))); got != c.prints {
				t.Errorf("the first trial printed %q, want %q:\n%s", got, c.prints, plan.FirstTrial(9))
			}
			if run(t, p, plan.File()); !strings.Contains(string(plan.File()), c.sweep) {
				t.Errorf("got\n%swant in it\n%s", plan.File(), c.sweep)
			}
		})
	}
}

func TestOptionsThatCannotBeSweptTogether(t *testing.T) {
	u := Usage{Options: []Option{{Name: "fast", Style: Switch}, {Name: "n", Style: Short}, {Name: "opt", Style: Hydra}, {Name: "opt.lr", Style: Hydra}}}
	for swept, conflicts := range map[string]bool{"fast n": true, "opt opt.lr": true, "fast opt.lr": false, "n opt": false} {
		if err := u.Conflict(strings.Fields(swept)); (err != nil) != conflicts {
			t.Errorf("%s: %v", swept, err)
		}
	}
	u.Options[2].Choices, u.Options[3].Type = []string{"adam", "sgd"}, Float
	if got := strings.Join(u.Suggest(), " "); got != "opt.lr" {
		t.Errorf("it proposes %s", got)
	}
}

func TestAProgramOfGLADOSIsKnown(t *testing.T) {
	files{"old.py": "import configparser, sys\nconfigparser.ConfigParser().read(sys.argv[1])", "new.py": "import argparse, yaml, sys\nyaml.safe_load(sys.argv)",
		"old.sh": "config=$1"}.enter(t)
	for name, want := range map[string]bool{"old.py": true, "new.py": false, "old.sh": true} {
		if p, err := Locate(name); err != nil || p.ReadsGLADOSConfig(p.ShellUsage().Options) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := Locate("no.such"); !errors.Is(err, ErrNoProgram) {
		t.Error(err)
	}
}
