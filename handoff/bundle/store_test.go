package bundle

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/internal/state"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

type fixture struct {
	*Store
	tb      testing.TB
	dir     string
	vault   *keys.Vault
	changes atomic.Int64
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{tb: tb, dir: tb.TempDir(), vault: keys.NewVault()}
	f.start()
	tb.Cleanup(f.stop)
	return f
}

func (f *fixture) start() {
	db, err := state.Open(filepath.Join(f.dir, "state.db"), f.vault)
	must(f.tb, err)
	blobs, err := state.OpenBlobs(f.dir, "bundles", f.vault)
	must(f.tb, err)
	f.Store, err = Open(db, blobs, func() { f.changes.Add(1) })
	must(f.tb, err)
}

func (f *fixture) stop() { must(f.tb, errors.Join(f.Close(), f.db.Close())) }

func (f *fixture) prepare(path string, a Access) *Draft {
	f.tb.Helper()
	d, err := f.Prepare(path, a)
	must(f.tb, err)
	return d
}

func (f *fixture) stage(path string, a Access) *Draft {
	f.tb.Helper()
	d := f.prepare(path, a)
	must(f.tb, f.Commit(d))
	f.Discard(d)
	return d
}

func (f *fixture) wantZips(want int) []string {
	f.tb.Helper()
	zips, _ := filepath.Glob(filepath.Join(f.dir, "bundles", "*"))
	if len(zips) != want {
		f.tb.Fatalf("the sealed zips are %q, want %d", zips, want)
	}
	return zips
}

func TestZipIsFrozenSealedAndReproducible(t *testing.T) {
	f, needle := newFixture(t), testkit.NewNeedle("program")
	files := []string{"a.py", string(needle), "tools/run", "#!/bin/sh"}
	dir, twin := folder(t, files...), folder(t, files...)
	must(t, os.Chtimes(filepath.Join(twin, "a.py"), time.Time{}, time.Unix(1e9, 0)))
	must(t, os.Chmod(filepath.Join(twin, "a.py"), 0o664))
	d := f.prepare(dir, Access{})
	write(t, dir, "a.py", "changed after the operator saw it")
	must(t, f.Commit(d))
	if other := f.stage(twin, Access{}); other.Digest != d.Digest || other.ID == d.ID {
		t.Errorf("the same files gave %+v and %+v", d, other)
	}

	blob, err := f.Zip(d.Bundle)
	must(t, err)
	defer blob.Close()
	data, err := io.ReadAll(blob)
	must(t, err)
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:])+".zip" != d.FileName() || int64(len(data)) != d.Size {
		t.Error("the digest or the size is not the zip's")
	}
	archive, err := zip.NewReader(blob, blob.Size())
	must(t, err)
	program, _ := fs.ReadFile(archive, "a.py")
	if string(program) != string(needle) || archive.File[0].Mode() != 0o644 || archive.File[2].Mode() != 0o755 {
		t.Errorf("the zip holds %q, with modes %v and %v", program, archive.File[0].Mode(), archive.File[2].Mode())
	}
	if found := testkit.Search(t, f.dir, needle); found != nil {
		t.Errorf("the program is readable in %q", found)
	}
}

func TestZipKeepsEmptyFolders(t *testing.T) {
	f := newFixture(t)
	dir := folder(t, "a.py", "", "data/x", "", "logs/.env", "", ".git/refs/x", "")
	before := f.stage(dir, Access{})
	must(t, os.MkdirAll(filepath.Join(dir, "out", "plots"), 0o700))
	zipped := folder(t, "p.zip", zipOf(t, "a.py", "", "data/", "", "data/x", "", "logs/", "", "out/plots/", "", ".git/refs/", "", "../up/", ""))
	for path, want := range map[string]string{
		dir:                            "a.py data/x manifest.yml logs/ out/plots/",
		filepath.Join(zipped, "p.zip"): "a.py data/x logs/ out/plots/",
	} {
		d := f.stage(path, Access{})
		blob, err := f.Zip(d.Bundle)
		must(t, err)
		archive, err := zip.NewReader(blob, blob.Size())
		must(t, errors.Join(err, blob.Close()))
		var names []string
		for _, file := range archive.File {
			names = append(names, file.Name)
		}
		if got := strings.Join(names, " "); got != want || d.Fingerprint == before.Fingerprint {
			t.Errorf("the zip holds %q, want %q and a new fingerprint", got, want)
		}
	}
}

func TestRevisions(t *testing.T) {
	f, dir := newFixture(t), folder(t, "a.py", "1")
	program := filepath.Join(dir, "a.py")
	first := f.stage(program, Access{})
	want := func(a Access, revision int, unchanged bool) {
		t.Helper()
		d := f.stage(program, a)
		if b, _ := f.Get(first.ID); b.Revision != revision || d.Unchanged != unchanged || len(f.List()) != 1 || !f.intact(b) {
			t.Fatalf("got %+v, want revision %d", d, revision)
		}
		f.wantZips(1)
	}
	want(Access{}, 1, true)
	write(t, dir, "a.py", "2")
	want(Access{}, 2, false)
	write(t, dir, "manifest.yml", plainManifest+"timeout: 5")
	want(Access{}, 3, false)
	want(Access{Data: []string{dir}}, 4, false)
	want(Access{Network: true, Data: []string{dir}}, 5, false)
	must(t, os.Truncate(f.wantZips(1)[0], 300))
	want(Access{Network: true, Data: []string{dir + "/."}}, 5, false)

	if _, err := f.Prepare(dir, Access{Data: []string{program}}); err == nil {
		t.Error("a file passed for a data folder")
	}
	f.prepare(dir, Access{}) // a crash leaves this one behind
	f.stop()
	f.start()
	want(Access{Network: true, Data: []string{dir}}, 5, true)
	must(t, f.Remove(first.ID))
	if f.wantZips(0); len(f.List()) != 0 || !errors.Is(f.Remove(first.ID), fs.ErrNotExist) {
		t.Error("the bundle outlived Remove")
	}
}

func TestStaleDraftsAreRefused(t *testing.T) {
	f, dir := newFixture(t), folder(t, "a.py", "1")
	discarded, overtaken := f.prepare(dir, Access{}), f.prepare(dir, Access{})
	stale := func(d *Draft) {
		t.Helper()
		if err := f.Commit(d); !errors.Is(err, ErrStale) {
			t.Errorf("got %v", err)
		}
		f.Discard(d)
	}
	f.Discard(discarded)
	stale(discarded)
	staged := f.stage(dir, Access{})
	stale(overtaken)
	older, removed := f.prepare(dir, Access{Network: true}), f.prepare(dir, Access{})
	f.stage(dir, Access{Data: []string{dir}})
	stale(older)
	must(t, f.Remove(staged.ID))
	stale(removed)
	f.wantZips(0)
}

func TestSourceChanged(t *testing.T) {
	f, dir := newFixture(t), folder(t, "a.py", "1", "sub/b", "1")
	id := f.stage(dir, Access{}).ID
	after := func(what string, want bool, change func()) {
		t.Helper()
		before := f.changes.Load()
		change()
		testkit.Eventually(t, what, func() bool { return f.SourceChanged(id) == want && f.changes.Load() > before })
	}
	after("an edit of the same size", true, func() { write(t, dir, "sub/b", "2") })
	after("its undoing, beside files that are left out", false, func() { write(t, dir, ".env", "", "__pycache__/a", "", "sub/b", "1") })
	after("a file in a new folder", true, func() { write(t, dir, "new/deep/c", "") })
	after("its removal", false, func() { must(t, os.RemoveAll(filepath.Join(dir, "new"))) })
	after("a broken manifest", true, func() { write(t, dir, "manifest.yml", "[") })
	after("its repair", false, func() { write(t, dir, "manifest.yml", plainManifest) })
	after("the folder's removal", true, func() { must(t, os.RemoveAll(dir)) })
	after("its return", false, func() { write(t, dir, "manifest.yml", plainManifest, "a.py", "1", "sub/b", "1") })
	after("an edit while no console ran", true, func() {
		f.stop()
		write(t, dir, "a.py", "2")
		f.start()
	})
	after("staging again", false, func() { f.stage(dir, Access{}) })
	after("an edit after that", true, func() { write(t, dir, "sub/b", "3") })
	must(t, f.Remove(id))
	testkit.Eventually(t, "the watches' end", func() bool { return len(f.watch.events.WatchList()) == 0 })
}

func TestWhereWatchingOpensFilesALargeFolderIsPolled(t *testing.T) {
	opens, every := watchOpensFiles, pollEvery
	watchOpensFiles, pollEvery = true, 50*time.Millisecond
	t.Cleanup(func() { watchOpensFiles, pollEvery = opens, every })
	f, dir := newFixture(t), folder(t, "a.py", "1", "sub/b", "1")
	watched := func() bool {
		return slices.ContainsFunc(f.watch.events.WatchList(), func(path string) bool { return filepath.Base(path) == "sub" })
	}
	f.stage(dir, Access{})
	testkit.Eventually(t, "the small folder's watch", watched)
	for i := range maxOpen {
		write(t, dir, fmt.Sprint("sub/", i), "")
	}
	id := f.stage(dir, Access{}).ID
	testkit.Eventually(t, "the watch to end", func() bool { return !watched() && !f.SourceChanged(id) })
	write(t, dir, "sub/b", "2")
	testkit.Eventually(t, "the edit to show", func() bool { return f.SourceChanged(id) })
}

func BenchmarkList(b *testing.B) {
	f := newFixture(b)
	for range 10 {
		f.stage(folder(b, "a.py", ""), Access{})
	}
	b.ReportAllocs()
	for b.Loop() {
		for _, bundle := range f.List() {
			f.SourceChanged(bundle.ID)
		}
	}
}
