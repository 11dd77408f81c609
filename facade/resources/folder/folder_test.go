package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/tree"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newFolder(t *testing.T, files map[string]string) *Folder {
	dir := tree.Trace(t.TempDir()).Real
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	f, err := Open(bundle.Scope{Folder: dir})
	must(t, err)
	t.Cleanup(f.Close)
	return f
}

func TestALinkThatReplacesACheckedEntryIsNotFollowed(t *testing.T) {
	f := newFolder(t, map[string]string{"file": "", "dir/file": "", ".ssh/file": "secret"})
	file, errFile := f.root.Lstat("file")
	dir, errDir := f.root.Lstat("dir")
	must(t, errFile, errDir, f.root.Rename("file", "a"), f.root.Rename("dir", "b"), f.root.Symlink(".ssh/file", "file"), f.root.Symlink(".ssh", "dir"))
	_, errFile = openListedFile(f.root, file)
	_, errDir = openListedFolder(f.root, dir)
	if !errors.Is(errFile, ErrChanged) || !errors.Is(errDir, ErrChanged) {
		t.Errorf("got %v and %v", errFile, errDir)
	}
	for _, name := range []string{"file", "dir/file", ".ssh/file", "../file"} {
		if got, err := f.Read(name); err == nil {
			t.Errorf("%s gives %q", name, got.Data)
		}
	}
}

func TestRenamesDuringACallShowNothingThatIsLeftOut(t *testing.T) {
	f := newFolder(t, map[string]string{"plain/file": "plain", ".ssh/file": "secret", ".ssh/secret": ""})
	must(t, f.root.Symlink(".ssh", "link"))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 1000 {
			for _, name := range []string{"plain", "link"} {
				_, _ = f.root.Rename(name, "dir"), f.root.Rename("dir", name)
			}
		}
	}()
	for {
		file, _ := f.Read("dir/file")
		contents, err := f.Walk(t.Context(), ".", new(Memory))
		if string(file.Data) == "secret" || err != nil || slices.ContainsFunc(contents.Entries, func(e Entry) bool { return filepath.Base(e.Name) == "secret" }) {
			t.Fatalf("got %q, %v, %v", file.Data, contents.Entries, err)
		}
		select {
		case <-done:
			return
		default:
		}
	}
}

func TestASwapNeedsTheFileAsItWas(t *testing.T) {
	f := newFolder(t, map[string]string{"file": "now"})
	earlier, next := File{Exists: true, Data: []byte("earlier")}, File{Exists: true, Data: []byte("next")}
	for _, err := range []error{f.Swap("file", earlier.Digest(), next), f.Swap("file", "", next), f.Swap("file", earlier.Digest(), File{}), f.Swap("gone", earlier.Digest(), next)} {
		if !errors.Is(err, ErrChanged) {
			t.Errorf("got %v", err)
		}
	}
	entries, _ := os.ReadDir(f.Path("."))
	if file, _ := f.Read("file"); string(file.Data) != "now" || len(entries) != 1 {
		t.Errorf("it left %q among %v", file.Data, entries)
	}
}

const key = "-----BEGIN OPENSSH PRIVATE KEY-----\n"

func TestAKeyIsFoundAmongAnyNumberOfFiles(t *testing.T) {
	f := newFolder(t, map[string]string{"a.txt": strings.Repeat("x", len(key)), "z.txt": key})
	for n := range bundle.MaxEntries {
		must(t, f.root.Link("a.txt", fmt.Sprint(n, ".txt")))
	}
	c, err := f.Walk(t.Context(), ".", new(Memory))
	if must(t, err); len(c.Entries) != bundle.MaxEntries+1 || !slices.Equal(c.Private, []string{f.Path("z.txt")}) {
		t.Errorf("%d entries, and %q are private", len(c.Entries), c.Private)
	}
}

func TestWhatIsRememberedNeverHidesAChange(t *testing.T) {
	t.Parallel()
	plain := strings.Repeat("x", len(key))
	f, m := newFolder(t, map[string]string{"sub/a": plain, "b": plain, "c": plain}), new(Memory)
	defer m.Close()
	private := func(want string) {
		t.Helper()
		for range 2 {
			got, err := f.Private(t.Context(), m)
			if must(t, err); strings.ReplaceAll(strings.Join(got, " "), f.Path(".")+"/", "") != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
	time.Sleep(coarsestClock) // until the files are old enough to be remembered
	if private(""); len(m.plain) != 3 {
		t.Errorf("%d files are remembered", len(m.plain))
	}
	info, err := f.root.Stat("sub/a")
	must(t, err, f.root.WriteFile("sub/a", []byte(key), 0), f.root.Chtimes("sub/a", info.ModTime(), info.ModTime()))
	private("sub/a")
	must(t, f.root.Rename("b", "sub/.env"))
	private("sub/.env sub/a")
	outside := filepath.Join(t.TempDir(), "c")
	must(t, os.Link(f.Path("c"), outside), f.root.RemoveAll("sub"))
	private("")
	must(t, os.WriteFile(outside, []byte(key), 0))
	private("c")
	f.never = []string{"passphrase"}
	private("c passphrase")
}
