package bundle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const plainSweep = "program: train.py\nmethod: grid\nparameters: {x: {values: [1, 2]}}\n"

// project makes a source with a sweep file, which ends in more, and these files.
func project(t *testing.T, more string, files ...string) string {
	dir := folder(t, append([]string{"sweep.yaml", plainSweep + more, "train.py", ""}, files...)...)
	must(t, os.Remove(filepath.Join(dir, "manifest.yml")))
	return dir
}

func sparse(t *testing.T, dir, name string, size int64) {
	write(t, dir, name, "")
	must(t, os.Truncate(filepath.Join(dir, name), size))
}

// wantAsked compares what a source asks for, with the folder above it written as ^.
func wantAsked(t *testing.T, dir string, given Access, want string) Access {
	t.Helper()
	s, err := Inspect(dir)
	must(t, err)
	a, err := s.Access(given)
	must(t, err)
	if got := strings.ReplaceAll(fmt.Sprint(a.Asked), filepath.Dir(dir), "^"); got != want {
		t.Errorf("asks for %s, want %s", got, want)
	}
	return a
}

func inPlace(t *testing.T, path string) (names []string) {
	s, err := Inspect(path)
	must(t, err)
	for _, place := range s.InPlace {
		names = append(names, place.Path)
	}
	return names
}

func TestBulkStaysInPlace(t *testing.T) {
	dir := project(t, "", "small/a.csv", "", "models/net.py", "", "data/prepare.py", "", "pkg/__init__.py", "")
	for _, name := range []string{"outputs/1/model.pt", "models/weights.pt", "pkg/assets/a.bin"} {
		sparse(t, dir, name, 17<<20)
	}
	if got := fmt.Sprint(inPlace(t, dir)); got != "[outputs pkg/assets]" {
		t.Errorf("in place: %s", got)
	}
	sparse(t, dir, "data/train.bin", 1<<30)
	if got := fmt.Sprint(inPlace(t, dir)); got != "[data models outputs pkg/assets]" {
		t.Errorf("in place, once it no longer fits: %s", got)
	}
	wantAsked(t, dir, Access{}, "[]")
	write(t, dir, "outputs/1/.env", "")
	wantAsked(t, dir, Access{}, "[the left-out file ^/source/outputs/1/.env]")

	dir = folder(t, "main.py", "")
	sparse(t, dir, "data/a.bin", 17<<20)
	if got := inPlace(t, dir); got != nil {
		t.Errorf("a manifest that fits has %s in place", got)
	}
}

func TestLinksToFolders(t *testing.T) {
	dir := project(t, "", "../elsewhere/a.csv", "", "runs/1/log", "", ".ssh/config", "")
	for name, target := range map[string]string{"data": "../elsewhere", "latest": "runs/1", "loop": "..", "keys": ".ssh"} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	s, err := Inspect(dir)
	must(t, err)
	if got := fmt.Sprint(s.Files, inPlace(t, dir)); !strings.HasPrefix(got, "[{latest/log 0} {runs/1/log 0} {sweep.yaml") || !strings.HasSuffix(got, " [data]") {
		t.Errorf("got %s", got)
	}
	wantAsked(t, dir, Access{}, "[the linked folder ^/elsewhere]")
}

func TestWhatASweepFileAsksFor(t *testing.T) {
	dir := project(t, "glados: {data: [../sets, ~/cache], network: true, secrets: [KEY], python: ~/env/bin/python, env: {A: '${envvar:B}'}}\n",
		"../sets/a", "", "../cache/a", "", "../env/bin/python", "#!")
	env := []string{"HOME=" + filepath.Dir(dir), "B=hidden"}
	const rest = "the data folder ^/cache the secret KEY your variable B the interpreter ^/env/bin/python]"
	a := wantAsked(t, dir, Access{Environ: env}, "[the network the data folder ^/sets "+rest)
	if !a.Network || len(a.Data) != 2 || a.EnvVars["B"] != "hidden" {
		t.Errorf("got %+v", a)
	}
	wantAsked(t, dir, Access{Environ: env, Network: true, Data: a.Data[:1]}, "["+rest)

	s, err := Inspect(dir)
	must(t, err)
	_, err = s.Access(Access{Environ: []string{}})
	for _, want := range []string{"~/cache", "the variable B", "no interpreter"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}

	// Staging again starts from the old access, which must not turn into the operator's own grant.
	write(t, dir, "sweep.yaml", plainSweep)
	if a = wantAsked(t, dir, a, "[]"); a.Network || a.Data != nil || a.EnvVars != nil {
		t.Errorf("kept %+v", a)
	}
}

func TestInterpreterIsPicked(t *testing.T) {
	dir := project(t, "", "../base/bin/python3", "#!", "../base/lib/python3.12/os.py", "", "../library/a.py", "", "../other/b.py", "")
	above := filepath.Dir(dir)
	given := Access{Environ: []string{"PATH=.:" + above + "/base/bin"}}
	if a := wantAsked(t, dir, given, "[]"); a.Python != above+"/base/bin/python3" || a.Imports != nil {
		t.Errorf("with no .venv: %+v", a)
	}
	const packages = ".venv/lib/python3.12/site-packages/"
	write(t, dir, ".venv/bin/activate", "", packages+"own.pth", "import os\n"+dir+"\n")
	must(t, os.Symlink(above+"/base/bin/python3", dir+"/.venv/bin/python"))
	if a := wantAsked(t, dir, given, "[]"); a.Python != dir+"/.venv/bin/python" || !slices.Equal(a.Imports, []string{dir, above + "/base"}) {
		t.Errorf("with one: %+v", a)
	}
	write(t, dir, packages+"out.pth", above+"/library\n", packages+"__editable___b_finder.py", "MAPPING = {'b': '"+above+"/other/b'}")
	wantAsked(t, dir, given, "[the import folder ^/library the import folder ^/other/b.py]")
}

func TestPathMayNameTheFile(t *testing.T) {
	dir := project(t, "", "wide.yml", "method: grid\nparameters: {}\ncommand: [python, -m, pkg]\n")
	for path, want := range map[string]string{"": "source source", "sweep.yaml": "source source", "wide.yml": "wide.yml source wide"} {
		s, err := Inspect(filepath.Join(dir, path))
		must(t, err)
		if got := filepath.Base(s.Path) + " " + s.Name(); got != want || len(s.Files) != 3 || Root(s.Path) != dir {
			t.Errorf("%q gives %s, with %v", path, got, s.Files)
		}
	}
	must(t, os.Remove(filepath.Join(dir, "train.py")))
	wantRefusal(t, dir, "program names train.py")
}
