package main

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/examples"
	"glados-agent/internal/test/testkit"
)

// projectFiles have the names that a home uses, or nearly.
var projectFiles = []string{
	"work/thesis.tex", "work/2024/bundle/a", "work/20240101/notes", "work/20240102/bundle/a", "work/20240102/notes", "work/20240103/run/a",
	"inbox/mail.json", "run/job.sh", "sandboxes/1.json", "sandboxes/mine.json", "agents/notes.md",
	"sealed/artifacts/tax.age", "sealed/bundles/.partial-draft", "sealed/programs/old.age", "sealed/outputs/a.txt",
}

func plant(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(`{"version":1}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func pathsUnder(dir string) map[string]bool {
	paths := map[string]bool{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		paths[path] = true
		return err
	})
	return paths
}

func runInHome(t *testing.T, dir string, args ...string) (string, error) {
	cmd := exec.Command(testkit.Binary(t), append([]string{"--home", "."}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestAProjectIsNotAdoptedAsAHome(t *testing.T) {
	t.Parallel()
	passphrase, sources := testkit.NewHome(t).PassphraseFile, t.TempDir()
	if err := examples.Write(sources); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"work/thesis.tex", ".git/HEAD", "inbox/mail.json", "agents/notes.md", "run/job.sh"} {
		dir := t.TempDir()
		plant(t, dir, file)
		before := pathsUnder(dir)
		for _, args := range []string{"--headless --listen 127.0.0.1:0", "token a", "pair", "stage " + sources + "/addnums", "confine true", "connect cursor", "login https://127.0.0.1:1"} {
			out, err := runInHome(t, dir, append([]string{"--passphrase-file", passphrase}, strings.Fields(args)...)...)
			if err == nil || !strings.Contains(out, "is not a glados-agent home") {
				t.Errorf("%s beside %s: %v\n%s", args, file, err, out)
			}
		}
		_, _ = runInHome(t, dir, "mcp") // it writes nothing in any home
		if after := pathsUnder(dir); !maps.Equal(before, after) {
			t.Errorf("the folder changed from %v to %v", before, after)
		}
	}
}

func TestAHomeMayHoldOurOwnFilesBeforeItsVault(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	plant(t, dir, "lost+found/1", "confined/agent/.bashrc", ".partial-1", "passphrase")
	for _, args := range [][]string{{"pair"}, {"token", "a"}} {
		if out, err := runInHome(t, dir, append(args, "--passphrase-file", "passphrase")...); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
}

func TestAnAdoptedProjectLosesOnlyWhatWeMade(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	dir := string(h.Dir)
	plant(t, dir, append(projectFiles, "run/agent.sock")...)
	before := pathsUnder(dir)
	plant(t, dir, "work/3141592653/bundle/plaintext", "work/3141592653/run/trial1/plaintext", "work/3141592653/1.out", "work/271828182/bundle/plaintext")
	if out, err := h.Command("--headless", "--listen", "127.0.0.1:0").CombinedOutput(); err == nil || !strings.Contains(string(out), "not a socket") {
		t.Errorf("with a file in the socket's place: %v\n%s", err, out)
	}
	after := pathsUnder(dir)
	for path := range before {
		if !after[path] {
			t.Errorf("%s was removed", path)
		}
	}
	for path := range after {
		if strings.Contains(path, "plaintext") {
			t.Errorf("%s was left from a crash", path)
		}
	}
}
