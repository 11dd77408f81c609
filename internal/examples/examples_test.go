package examples

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func example(t *testing.T, name string) *bundle.Source {
	dir := t.TempDir()
	if err := Write(dir); err != nil {
		t.Fatal(err)
	}
	s := must(bundle.Inspect(filepath.Join(dir, name)))
	if err := s.Manifest.CheckGLADOS(); err != nil || len(s.Manifest.Warnings) > 0 || len(s.Notes) > 1 {
		t.Errorf("%s is not fit for GLADOS: %v %v %v", name, err, s.Manifest.Warnings, s.Notes)
	}
	return s
}

// run returns the two lines of a trial's result.
func run(t *testing.T, s *bundle.Source, trial int64) []string {
	cmd := exec.Command("python3", filepath.Join(s.Path, s.Manifest.Executable), "/dev/stdin")
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = t.TempDir(), bytes.NewReader(s.Manifest.Trial(trial).Config()), &stderr
	if err := cmd.Run(); err != nil || stderr.Len() > 0 {
		t.Fatal(err, stderr.String())
	}
	return strings.Fields(string(must(os.ReadFile(filepath.Join(cmd.Dir, s.Manifest.TrialResult)))))
}

func TestAddNumsMatchesTheRecordedRun(t *testing.T) {
	s := example(t, "addnums")
	recorded := must(experiment.Parse(must(os.ReadFile("testdata/manifest.yml"))))
	recorded.ResultLine = s.Manifest.ResultLine // the program writes one row, so the first is the last
	if recorded.Executable = s.Manifest.Executable; !bytes.Equal(recorded.Marshal(), s.Manifest.Marshal()) {
		t.Errorf("the manifest differs from the recorded one:\n%s", s.Manifest.Marshal())
	}
	want := strings.Split(string(must(os.ReadFile("testdata/results.csv"))), "\n")
	for _, i := range []int64{0, 37, 99} {
		result := run(t, s, i)
		header := fmt.Sprintf("Experiment Run,%s,%s", result[0], strings.Join(s.Manifest.Columns(), ","))
		row := fmt.Sprintf("%d,%s,%s", i, result[1], strings.Join(s.Manifest.Trial(i).Cells(), ","))
		if header != want[0] || row != want[i+1] {
			t.Errorf("got %s and %s, want %s and %s", header, row, want[0], want[i+1])
		}
	}
}
