package invariants

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
	"glados-agent/internal/test/invariants/hooked"
	"glados-agent/internal/test/testkit"
)

// root is the module's folder.
var root, _ = filepath.Abs("../../..")

var buildDir string

func TestMain(m *testing.M) {
	sandbox.Main()
	testkit.BypassShim()
	// These tests mostly wait, for checkpoints and for other processes, so more of them run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	m.Run()
	_ = os.RemoveAll(buildDir)
}

var buildHooked = sync.OnceValues(func() (_ string, err error) {
	points := slices.Concat(killPoints(sweeps.Stock), killPoints(sweeps.Embedded), releasePoints)
	for _, s := range stages {
		points = append(points, s.point)
	}
	if buildDir, err = os.MkdirTemp("", "hooked"); err != nil {
		return "", err
	}
	return hooked.Build(root, buildDir, points)
})

func newFailpoints(t *testing.T) hooked.Failpoints {
	t.Helper()
	testkit.Binary(t) // which also tells go test that the result depends on the sources
	binary, err := buildHooked()
	must(t, err)
	return hooked.NewFailpoints(t, binary)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func logPath(dir home.Dir) string { return filepath.Join(string(dir), audit.FileName) }

// records returns the whole lines of a home's audit log. Any goroutine may call it.
func records(t *testing.T, dir home.Dir) (all []audit.Record) {
	data, err := os.ReadFile(logPath(dir))
	if err != nil {
		t.Error(err)
	}
	for line := range bytes.Lines(data) {
		var r audit.Record
		if json.Unmarshal(line, &r) == nil {
			all = append(all, r)
		}
	}
	return all
}

// recorded picks the records of an action that have a result.
func recorded(log []audit.Record, action string, result audit.Result) []audit.Record {
	return slices.DeleteFunc(slices.Clone(log), func(r audit.Record) bool { return r.Action != action || r.Result != result })
}
