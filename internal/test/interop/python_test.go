//go:build interop

package interop

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/testkit"
)

// What each installer is asked for.
var (
	pipPackages   = []string{"hydra-core==1.3.8", "wandb==0.32.0", "uv==0.14.0"}
	uvPackages    = []string{"tensorboardX==2.6.5", "setuptools==80.9.0"}
	condaPackages = []string{"python=3.12", "scikit-learn=1.7.2"}
)

// installed is the folder for those packages.
func installed(packages []string) string {
	cache, _ := scratch.Cache() // scratch.Main reports its error
	return filepath.Join(cache, strings.ReplaceAll(strings.Join(packages, "_"), "=", "-"))
}

func uv(args ...string) *exec.Cmd {
	cmd := exec.Command(installed(pipPackages)+"/bin/uv", args...)
	cmd.Env = append(os.Environ(), "UV_CACHE_DIR="+installed(uvPackages)+"/cache", "UV_NATIVE_TLS=1", "UV_PYTHON="+installed(pipPackages)+"/bin/python")
	return cmd
}

// installPythons needs the network the first time. For uv it only fills a cache, from which a test makes a project's own .venv.
func installPythons() error {
	venv, uvDir, conda := installed(pipPackages), installed(uvPackages), installed(condaPackages)
	return errors.Join(
		scratch.Once(venv, exec.Command("python3", "-m", "venv", venv), exec.Command(venv+"/bin/pip", append([]string{"install"}, pipPackages...)...)),
		scratch.Once(uvDir, uv(append([]string{"pip", "install", "--target", uvDir + "/packages"}, uvPackages...)...)),
		scratch.Once(conda, exec.Command("micromamba", append([]string{"create", "--yes", "--prefix", conda, "--channel", "conda-forge"}, condaPackages...)...)),
	)
}

// activate puts an environment first on PATH.
func activate(t *testing.T, packages []string) {
	t.Setenv("PATH", installed(packages)+"/bin:"+os.Getenv("PATH"))
}

func wantSweep(t *testing.T, source, want string) {
	t.Helper()
	h := testkit.NewHome(t)
	if got := h.Sweep(source, "results")[0]; got != want {
		tried, _ := h.Command("try", source).CombinedOutput()
		t.Errorf("the agent was given:\n%s\nwant:\n%s\ntry says:\n%s", got, want, tried)
	}
}

func TestHydraFromPip(t *testing.T) {
	activate(t, pipPackages)
	wantSweep(t, testkit.Project(t, map[string]string{
		"conf/config.yaml": "optim: {lr: 0.1}\nnote: none\nhydra: {job: {chdir: true}}\n",
		"train.py": `import json, hydra

@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
    json.dump({"loss": cfg.optim.lr * 2, "letters": len(cfg.note)}, open("metrics.json", "w"))

main()
`,
		"outputs/2020-01-01/00-00-00/metrics.json": `{"loss": 99}`,
		"sweep.yaml": `program: train.py
method: grid
metric: {name: loss, goal: minimize}
command: ["${env}", python, "${program}", "${args_no_hyphens}"]
parameters:
  optim.lr: {values: [0.25, 2.0]}
  note: {value: "a, b"}
`,
	}), "Experiment Run,loss,letters,optim.lr\n0,0.5,4,0.25\n1,4.0,4,2.0\n")
}

func TestWandbFromPip(t *testing.T) {
	activate(t, pipPackages)
	wantSweep(t, testkit.Project(t, map[string]string{
		"train.py": `import wandb

wandb.init(project="thesis", config={"width": 1})
for epoch in range(3):
    wandb.log({"val/loss": wandb.config.width * 8 / 2 ** epoch + 0.5})
`,
		"sweep.yaml": "program: train.py\nmethod: grid\nmetric: {name: val/loss, goal: minimize}\nparameters:\n  width: {values: [2, 3]}\n",
	}), "Experiment Run,val/loss,width\n0,4.5,2\n1,6.5,3\n")
}

func TestTensorBoardFromUVWithAnEditableInstall(t *testing.T) {
	source := testkit.Project(t, map[string]string{
		"pyproject.toml": fmt.Sprintf(`[project]
name = "thesis"
version = "1"
dependencies = [%q]
scripts = {train = "thesis:main"}
[build-system]
requires = [%q]
build-backend = "setuptools.build_meta"
`, uvPackages[0], uvPackages[1]),
		"src/thesis/__init__.py": `import argparse, tensorboardX

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--width", type=int)
    width = parser.parse_args().width
    with tensorboardX.SummaryWriter() as writer:
        for step in range(3):
            writer.add_scalar("val/acc", width * step / 8, step)
`,
		"sweep.yaml": "method: grid\ncommand: [train, \"${args}\"]\nmetric: {name: val/acc, goal: maximize}\nparameters:\n  width: {values: [1, 3]}\n",
	})
	for _, cmd := range []*exec.Cmd{uv("venv"), uv("pip", "install", "--offline", "--python", ".venv", "--editable", ".")} {
		cmd.Dir = source
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	wantSweep(t, source, "Experiment Run,val/acc,width\n1,0.75,3\n0,0.25,1\n") // the best comes first
}

func TestScikitLearnFromCondaWithALargeDataFolder(t *testing.T) {
	activate(t, condaPackages)
	source := testkit.Project(t, map[string]string{
		"make_data.py": `import numpy, os
os.mkdir("data")
for part in range(10):
    numpy.save(f"data/{part}.npy", numpy.full((12_500, 1_000), float(part)))
`,
		"train.py": `import argparse, glob, joblib, numpy, threadpoolctl
from sklearn.neighbors import KNeighborsRegressor

parser = argparse.ArgumentParser()
parser.add_argument("--k", type=int)
x = numpy.concatenate([numpy.load(name, mmap_mode="r")[-1:] for name in sorted(glob.glob("data/*.npy"))])
model = KNeighborsRegressor(parser.parse_args().k).fit(x, x[:, 0])
joblib.dump(model, "data/model.pkl")
assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
print(f"error: {model.predict(x[:1])[0]:.2f}")
`,
		"sweep.yaml": "program: train.py\nmethod: grid\nmetric: {name: error, goal: minimize}\nparameters:\n  k: {values: [2, 10]}\n",
	})
	makeData := exec.Command("python", "make_data.py")
	makeData.Dir = source
	must(t, makeData.Run())
	wantSweep(t, source, "Experiment Run,error,k\n0,0.50,2\n1,4.50,10\n")
	if _, err := os.Stat(source + "/data/model.pkl"); err == nil {
		t.Error("a trial wrote in the real data folder")
	}
}
