package bundle

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const plainManifest = "name: test\ntrialResult: r.csv\nhyperparameters:\n" +
	"- {name: x, type: integer, min: 1, max: 3, step: 1, default: -1, useDefault: false}\n"

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// write takes names and contents in turn. A content that starts with #! makes an executable file.
func write(tb testing.TB, dir string, files ...string) {
	tb.Helper()
	for i := 0; i < len(files); i += 2 {
		path, mode := filepath.Join(dir, files[i]), fs.FileMode(0o600)
		if strings.HasPrefix(files[i+1], "#!") {
			mode = 0o700
		}
		must(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		must(tb, os.WriteFile(path, []byte(files[i+1]), mode))
	}
}

// folder makes a source with plainManifest and these files.
func folder(tb testing.TB, files ...string) string {
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	must(tb, err)
	dir = filepath.Join(dir, "source")
	write(tb, dir, append([]string{"manifest.yml", plainManifest}, files...)...)
	return dir
}

// zipOf takes names and contents in turn. A member called link is one.
func zipOf(tb testing.TB, files ...string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i := 0; i < len(files); i += 2 {
		header := &zip.FileHeader{Name: files[i], Method: zip.Deflate}
		if files[i] == "link" {
			header.SetMode(fs.ModeSymlink)
		}
		f, err := w.CreateHeader(header)
		must(tb, err)
		_, _ = f.Write([]byte(files[i+1]))
	}
	must(tb, w.Close())
	return b.String()
}

func wantFiles(t *testing.T, path, want string) *Source {
	t.Helper()
	s, err := Inspect(path)
	must(t, err)
	var names []string
	for _, f := range s.Files {
		names = append(names, f.Path)
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("took %q, want %q; left out %q", got, want, s.LeftOut)
	}
	return s
}

func wantRefusal(t *testing.T, path string, wants ...string) {
	t.Helper()
	_, err := Inspect(path)
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExclusions(t *testing.T) {
	files := []string{"a.py", "", "data/x.csv", "", "keep.log", "", ignoreName, "\ufeff*.log\r\n!keep.log\r\nruns/\r\n!.env\r\n",
		"deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n"}
	for _, name := range []string{
		".git/config", "sub/.git", ".env", "sub/.ENV.local", ".token.glados", "id_ed25519", "tls.pem", "a.key", "env3/pyvenv.cfg",
		".venv/x", "__pycache__/a.pyc", "state/" + vaultName, "a.log", "runs/1/out", "bad\nname", `bad\name`,
	} {
		files = append(files, name, "")
	}
	dir := folder(t, files...)
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	s := wantFiles(t, dir, "a.py data/x.csv keep.log manifest.yml")
	if len(s.LeftOut) != 19 || !strings.Contains(strings.Join(s.LeftOut, "\n"), "env3/ (a virtual environment)") {
		t.Errorf("left out %q", s.LeftOut)
	}
	wantRefusal(t, filepath.Join(dir, "a.key"), "left out", reasonSecret)
	wantRefusal(t, folder(t, "a.py", "", vaultName, ""), reasonHome)
	wantRefusal(t, folder(t, "a.py", "", ignoreName, strings.Repeat("a\n", maxIgnoreSize)), "larger than")
}

func TestLinks(t *testing.T) {
	dir, outside := folder(t, "a.py", "", "data", "inside", ".env", "secret"), folder(t, "b.py", "outside")
	for name, target := range map[string]string{
		"copy": "data", "to-secret": ".env", "out.py": filepath.Join(outside, "b.py"), "out-folder": outside, "up": "..", "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	wantFiles(t, dir, "a.py copy data manifest.yml")
	wantRefusal(t, filepath.Join(dir, "out.py"), "is a link")

	s := &Source{}
	defer s.close()
	must(t, s.open(dir))
	must(t, errors.Join(os.Remove(filepath.Join(dir, "data")), os.Symlink(".env", filepath.Join(dir, "data"))))
	if _, err := s.pack(&bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("a file swapped for a link after the listing gave %v", err)
	}

	manifest := filepath.Join(dir, "manifest.yml")
	must(t, errors.Join(os.Remove(manifest), os.Symlink(filepath.Join(outside, "manifest.yml"), manifest)))
	wantRefusal(t, dir, "escapes")
}

func TestProgramIsResolved(t *testing.T) {
	named := func(name string) string { return plainManifest + "experimentExecutable: " + name }
	for _, c := range []struct {
		files      []string
		give, want string
	}{
		{[]string{"a.py", "", "lib/b.py", "", "notes", ""}, "", "a.py"},
		{[]string{"a.py", "", "main.py", ""}, "manifest.yml", "main.py"},
		{[]string{"run", "#!/bin/sh"}, "", "run"},
		{[]string{"a.py", "", "bin/b.jar", "", "manifest.yml", named("./bin/b.jar")}, "", "bin/b.jar"},
		{[]string{"a.py", "", "b.py", "", "manifest.yml", named("stale.py")}, "b.py", "b.py"},
		{[]string{"p.zip", zipOf(t, "p/a.py", "", "p/b.py", ""), "manifest.yml", named("b.py")}, "p.zip", "p/b.py"},
	} {
		s, err := Inspect(filepath.Join(folder(t, c.files...), c.give))
		if err != nil || s.Manifest.Executable != c.want {
			t.Errorf("%q: got %+v, %v; want %s", c.files, s, err, c.want)
		}
	}
	wantFiles(t, filepath.Join(folder(t, "a.py", "", "b.py", ""), "b.py"), "b.py")
	wantRefusal(t, folder(t, "a.py", "", "b.py", ""), "several programs (a.py, b.py)")
	wantRefusal(t, folder(t, "notes", ""), "no program")
	wantRefusal(t, folder(t, "run", "#!/bin/sh\r\n"), "CRLF")
	wantFiles(t, folder(t, "a.py", "#!/usr/bin/env python3\r\n"), "a.py manifest.yml")
	wantRefusal(t, folder(t, "a.py", "", "manifest.yml", named("b.py")), "names b.py")
}

func TestNotesForGLADOS(t *testing.T) {
	for program, want := range map[string]int{"print(1)": 2, "#!/usr/bin/env python3": 1} {
		if s := wantFiles(t, folder(t, "a.py", program), "a.py manifest.yml"); len(s.Notes) != want {
			t.Errorf("%q has the notes %q", program, s.Notes)
		}
	}
}

func TestManifestIsFound(t *testing.T) {
	dir := folder(t, "a.py", "", "manifest.yaml", plainManifest)
	wantRefusal(t, dir, "both")
	must(t, os.Remove(filepath.Join(dir, "manifest.yml")))
	wantFiles(t, dir, "a.py manifest.yaml")
	write(t, dir, "manifest.yaml", plainManifest+"timeout: 0")
	wantRefusal(t, dir, "manifest.yaml is not a valid manifest", "line 5: timeout")
	wantRefusal(t, t.TempDir(), ErrNoManifest.Error())
	wantRefusal(t, filepath.Join(dir, "nothing"), "does not exist")
}

func TestZips(t *testing.T) {
	source := func(content string) string {
		return filepath.Join(folder(t, "p.zip", content, "beside.py", ""), "p.zip")
	}
	wantFiles(t, source(zipOf(t, "./a.py", "", `lib\b.txt`, "", "lib/", "", "../up.py", "", "/abs.py", "", "link", "/etc/passwd",
		".git/config", "", "e/pyvenv.cfg", "", "e/lib/x.py", "", ".env", "")), "a.py lib/b.txt")
	wantRefusal(t, source(zipOf(t, "a.py", "", "./a.py", "")), "twice")
	wantRefusal(t, source("not a zip"), "not a valid zip")

	var bomb bytes.Buffer
	w := zip.NewWriter(&bomb)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "a.py", UncompressedSize64: 1 << 63})
	must(t, errors.Join(err, w.Close()))
	wantRefusal(t, source(bomb.String()), "the limit is 200 MiB")
}

func TestTooLargeNamesTheLargestFiles(t *testing.T) {
	dir := folder(t, "a.py", "", "big", "", "bigger", "")
	must(t, errors.Join(os.Truncate(filepath.Join(dir, "big"), 90<<20), os.Truncate(filepath.Join(dir, "bigger"), 111<<20)))
	wantRefusal(t, dir, "201 MiB", "111 MiB  bigger\n     90 MiB  big\n")
	write(t, dir, ignoreName, "bigger")
	wantFiles(t, dir, "a.py big manifest.yml")
}
