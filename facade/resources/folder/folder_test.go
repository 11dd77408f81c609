package folder

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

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
		contents, err := f.Walk(t.Context(), ".")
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

func TestAmongBulkDataTheRarestFilesAreOpened(t *testing.T) {
	entries := []Entry{{Name: "deploy", Size: 400}, {Name: "large.json", Size: 1 << 20}, {Name: "login.json", Size: 400}}
	entries = append(entries, slices.Repeat([]Entry{{Name: "a.txt", Size: 400}}, bundle.MaxEntries-2)...)
	if n := len(suspects(entries)); n != bundle.MaxEntries {
		t.Errorf("of as many as a bundle holds, %d are opened", n)
	}
	if got := suspects(append(entries, Entry{Name: "b.txt", Size: 400})); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("of more, %d are opened", len(got))
	}
}
