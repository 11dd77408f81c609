package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"glados-agent/internal/test/bench/tuning"
)

var (
	optuna   = []string{"optuna==4.8.0", "scikit-learn==1.9.1"}
	optunaGP = slices.Concat(optuna, []string{"greenlet", "torch==2.16.0"})

	// pythonPackages lists what each benchmark needs.
	pythonPackages = map[string][]string{
		"BenchmarkSearchStandard": optuna, "BenchmarkSearchAwkward": optuna, "BenchmarkSearchUnseen": optuna,
		"BenchmarkSearchTasks": optuna, "BenchmarkSearchStopping": optuna, "BenchmarkSearchTime": optunaGP,
	}

	venv = flag.String("venv", "../../../.cache/bench-venv", "where to install Optuna")
)

func pip(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(*venv, "bin", "python"), append([]string{"-m", "pip", "install", "--quiet", "--disable-pip-version-check"}, args...)...)
}

// installOptuna fetches what the chosen benchmarks need. It must run before the network is taken away.
func installOptuna(pattern string) {
	var packages []string
	for name, needed := range pythonPackages {
		if chosen, _ := regexp.MatchString(pattern, name); chosen && pattern != "" {
			packages = append(packages, needed...)
		}
	}
	if packages == nil {
		return
	}
	for _, cmd := range []*exec.Cmd{exec.Command("python3", "-m", "venv", *venv), pip(packages...)} {
		if output, err := cmd.CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n%s", cmd, err, output)
			return
		}
	}
}

func startPython(b *testing.B) *tuning.Python {
	if packages := pythonPackages[b.Name()]; pip(append([]string{"--no-index"}, packages...)...).Run() != nil {
		skip(b, "could not install "+strings.Join(packages, " "))
	}
	py := tuning.StartPython(filepath.Join(*venv, "bin", "python"), func(err error) { b.Fatal(err) })
	b.Cleanup(py.Close)
	return py
}
