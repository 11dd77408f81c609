package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// BypassShim puts python3's own folder on PATH, before that of a version manager's shim. A TestMain calls it
// if its tests start many brokers, since each asks Python where it is, and a shim triples that cost.
func BypassShim() {
	probe := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')")
	python, err := probe.Output()
	path := filepath.SplitList(os.Getenv("PATH"))
	if i := slices.Index(path, filepath.Dir(probe.Path)); err == nil && i >= 0 {
		_ = os.Setenv("PATH", strings.Join(slices.Insert(path, i, filepath.Dir(string(python))), string(os.PathListSeparator)))
	}
}
