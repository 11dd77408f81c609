package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

// ordinaryScript diverges at one depth. It cannot write outside its folder, unless it is run outside the sandbox.
const ordinaryScript = `import argparse, contextlib, json, sys
with contextlib.suppress(OSError):
    open(%q, "w")
p = argparse.ArgumentParser()
p.add_argument("--lr", type=float, default=0.01)
p.add_argument("--batch-size", type=int, default=2)
p.add_argument("--epochs", type=int, default=2)
a = p.parse_args()
print("batch_size:", a.batch_size)
for epoch in range(1, a.epochs + 1):
    print(f"Epoch {epoch} train_loss={a.batch_size / epoch}")
    if a.batch_size == 4:
        sys.exit()
json.dump({"val": {"acc": a.batch_size / 10}}, open("metrics.json", "w"))
`

// project makes a folder with train.py and an earlier run's metrics.
func project(t *testing.T, script string) (dir string) {
	dir = t.TempDir()
	for name, content := range map[string]string{"train.py": script, "metrics.json": `{"val": {"acc": 9}, "stale": 1}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFromAnUnchangedScriptToReleasedCurves(t *testing.T) {
	t.Parallel()
	h, escaped := testkit.NewHome(t), filepath.Join(t.TempDir(), "escaped")
	dir := project(t, fmt.Sprintf(ordinaryScript, escaped))
	form := testkit.StartTerminal(t, h.Command("init", filepath.Join(dir, "train.py")), 80, 24)
	form.WaitMatch(`lr +now 0.01 +0.001 to 0.1, log scale`)
	form.Type(" \r") // unticks lr
	form.WaitMatch(`val.acc +maximize +0.2`)
	form.Press("enter")
	if code := form.Wait(); code != 0 {
		t.Fatalf("init exited with %d:\n%s", code, form.Screen())
	}
	const want = "program: train.py\nmethod: grid\nmetric: {name: val.acc, goal: maximize}\nparameters:\n  batch-size: {values: [1, 2, 4]}\n"
	if got := readFile(t, filepath.Join(dir, "sweep.yaml")); got != want {
		t.Fatalf("sweep.yaml:\n%s", got)
	}
	if left, _ := os.ReadDir(dir); len(left) != 3 {
		t.Errorf("the folder holds %v", left)
	}
	if _, err := os.Stat(escaped); err == nil {
		t.Error("the script ran outside the sandbox")
	}

	console, agent := h.Console("--stage", dir), h.Agent("claude")
	job := agent.Run(`"name":"first"`)
	for kind, want := range map[string]string{
		"results": "Experiment Run,val.acc,train_loss,batch-size,Trial Status\n1,0.2,1.0,2,passed\n0,0.1,0.5,1,passed\n2,,,4,failed\n",
		"curves": "trial,step,metric,value\n0,1,train_loss,1.0\n0,0,val.acc,0.1\n0,2,train_loss,0.5\n" +
			"1,1,train_loss,2.0\n1,0,val.acc,0.2\n1,2,train_loss,1.0\n2,1,train_loss,4.0\n",
	} {
		id := agent.Request(job.ExperimentID, kind, "")
		console.WaitFor(kind + " of first")
		console.Confirm()
		console.WaitFor("Nothing waits")
		if got := agent.Read(id).Content; got != want {
			t.Errorf("%s:\n%swant:\n%s", kind, got, want)
		}
	}
}

func TestInitWithoutATerminal(t *testing.T) {
	t.Parallel()
	const parser = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', default=0.1)\n"
	for name, c := range map[string]struct{ script, says, writes string }{
		"it takes its proposals": {parser + "p.parse_args()\nprint('loss: 1, val_loss: 2')", "Wrote", "metric: {name: val_loss, goal: minimize}"},
		"a long trial":           {parser + "p.parse_args()\nprint('f1=1')\nimport time; time.sleep(99)", "Wrote", "metric: {name: f1, goal: maximize}"},
		"a missing module":       {"import absent\n" + parser, "has no module absent", "method: random"},
		"a required path":        {parser + "p.add_argument('corpus')\np.parse_args()", "requires corpus", "- FILL_IN"},
		"no options":             {"print('loss=1')", "takes nothing to sweep", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, dir := testkit.NewHome(t), project(t, c.script)
			limit := "--timeout=1m"
			if strings.Contains(c.script, "sleep") {
				limit = "--timeout=4s"
			}
			run := func() (string, error) {
				out, err := h.Command("init", limit, filepath.Join(dir, "train.py")).CombinedOutput()
				return string(out), err
			}
			out, err := run()
			written, _ := os.ReadFile(filepath.Join(dir, "sweep.yaml"))
			if (err == nil) != (c.says == "Wrote") || !strings.Contains(out, c.says) || !strings.Contains(string(written), c.writes) {
				t.Fatalf("%v: %s\nsweep.yaml:\n%s", err, out, written)
			}
			if out, err := run(); c.writes != "" && (err == nil || !strings.Contains(out, "sweep.yaml exists")) {
				t.Errorf("a second time: %v: %s", err, out)
			}
		})
	}
}
