package state

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"glados-agent/keys"
)

type fixture struct {
	*testing.T
	path  string
	vault *keys.Vault
	db    *DB
	rows  *Table[string]
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, path: filepath.Join(t.TempDir(), "a b?#%.db"), vault: keys.NewVault()}
	f.open()
	t.Cleanup(func() { _ = f.db.Close() })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) open() {
	var err error
	f.db, err = Open(f.path, f.vault)
	f.must(err)
	f.rows = new(Table[string])
	f.must(f.rows.Open(f.db, "t"))
}

// reopen runs the statements on the closed file.
func (f *fixture) reopen(statements string) {
	f.must(f.db.Close())
	if statements != "" {
		plain := filepath.Join(filepath.Dir(f.path), "plain.db")
		f.must(os.Rename(f.path, plain))
		raw, err := sql.Open("sqlite", plain)
		f.must(err)
		_, err = raw.Exec(statements)
		f.must(errors.Join(err, raw.Close(), os.Rename(plain, f.path)))
	}
	f.open()
}

func TestRowsSurviveInOrderAndSealed(t *testing.T) {
	f := newFixture(t)
	f.must(f.db.Commit(f.rows.Put("z", "first"), f.rows.Put("m", "gone"), f.rows.Put("a", "plaintext-marker")))
	f.must(f.db.Commit(f.rows.Put("z", "twice"), f.rows.Put("z", "changed"), f.rows.Delete("m"), f.rows.Delete("never")))
	for range 2 {
		if got := slices.Collect(f.rows.All()); !slices.Equal(got, []string{"changed", "plaintext-marker"}) || f.db.Damage() != nil || f.db.Generation() != 2 {
			t.Fatalf("rows %q, damage %v, generation %d", got, f.db.Damage(), f.db.Generation())
		}
		f.reopen("")
	}
	if data, _ := os.ReadFile(f.path); bytes.Contains(data, []byte("marker")) {
		t.Error("a row is stored in the clear")
	}
}

func TestTheLogNeedsNoSharedMemory(t *testing.T) {
	f := newFixture(t)
	for range 2 { // new, and then opened again
		if beside, _ := os.ReadDir(filepath.Dir(f.path)); len(beside) != 2 || !strings.HasSuffix(beside[1].Name(), "-wal") {
			t.Errorf("want the database and its log, got %v", beside)
		}
		f.reopen("")
	}
}

func TestOrderHoldsThroughManyDeletes(t *testing.T) {
	f := newFixture(t)
	var puts, deletes []Change
	var want []string
	for i := range 3000 {
		id := strconv.Itoa(i)
		if puts = append(puts, f.rows.Put(id, id)); i%3 == 0 {
			deletes = append(deletes, f.rows.Delete(id))
		} else if i%5 == 0 {
			want = append(want, id)
		}
	}
	f.must(f.db.Commit(puts...))
	f.must(f.db.Commit(deletes...))
	deletes = nil
	for id := range f.rows.All() {
		if !slices.Contains(want, id) {
			deletes = append(deletes, f.rows.Delete(id))
		}
	}
	earlier := f.rows.All()
	f.must(f.db.Commit(append(deletes, f.rows.Put("0", "back"))...))
	if got := slices.Collect(earlier); !slices.Equal(got, want) {
		t.Errorf("a walk begun before the deletes gives %q", got)
	}
	want = append(want, "back")
	for range 2 {
		if got := slices.Collect(f.rows.All()); !slices.Equal(got, want) || f.rows.Len() != len(want) {
			t.Fatalf("%d rows: %q", f.rows.Len(), got)
		}
		f.reopen("")
	}
}

func TestEveryKindOfTamperingShowsUntilRepaired(t *testing.T) {
	for name, statements := range map[string]string{
		"edit":           "UPDATE rows SET sealed = sealed || x'00' WHERE id = 'a'",
		"delete":         "DELETE FROM rows WHERE id = 'a'",
		"rename":         "UPDATE rows SET id = 'c' WHERE id = 'a'",
		"move":           "UPDATE rows SET tbl = 'other' WHERE id = 'a'",
		"copy":           "INSERT INTO rows SELECT tbl, 'c', sealed FROM rows WHERE id = 'a'",
		"older row":      "UPDATE rows SET sealed = (SELECT sealed FROM old WHERE id = 'a') WHERE id = 'a'",
		"deleted row":    "INSERT INTO rows SELECT * FROM old WHERE id = 'b'",
		"delete summary": "DELETE FROM rows WHERE tbl = 'summary'",
		"older summary":  "UPDATE rows SET sealed = (SELECT sealed FROM old WHERE tbl = 'summary') WHERE tbl = 'summary'",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.must(f.db.Commit(f.rows.Put("a", "granted"), f.rows.Put("b", "granted")))
			f.reopen("CREATE TABLE old AS SELECT * FROM rows")
			f.must(f.db.Commit(f.rows.Put("a", "revoked"), f.rows.Delete("b")))
			f.reopen(statements)
			for range 2 {
				if err := f.db.Commit(f.rows.Put("x", "")); f.db.Damage() == nil || !errors.Is(err, ErrDamaged) {
					t.Fatalf("damage %v, commit %v", f.db.Damage(), err)
				}
				f.reopen("")
			}
			f.must(f.db.Repair())
			f.reopen("")
			f.must(f.db.Damage())
		})
	}
}

func TestDistrustOutlastsARestart(t *testing.T) {
	f := newFixture(t)
	f.db.Distrust(errors.New("the reason"))
	f.reopen("")
	if err := f.db.Damage(); err == nil || err.Error() != "the reason" {
		t.Fatal(err)
	}
	f.must(f.db.Repair())
	f.reopen("")
	f.db.Expect(f.db.Generation())
	f.must(f.db.Damage())
	if f.db.Expect(f.db.Generation() + 1); f.db.Damage() == nil {
		t.Error("an older copy was trusted")
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	_, err := f.db.sql.Exec("PRAGMA user_version = 2")
	f.must(errors.Join(err, f.db.Close()))
	if _, err := Open(f.path, f.vault); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Error(err)
	}
}

func TestBlobs(t *testing.T) {
	f := newFixture(t)
	blobs, err := OpenBlobs(t.TempDir(), "things", f.vault)
	f.must(err)
	write := func(id string, then error) error {
		return blobs.Write(id, func(w io.Writer) error {
			_, err := io.WriteString(w, "content of "+id)
			return errors.Join(err, then)
		})
	}
	f.must(errors.Join(write("a", nil), write("b", nil)))
	if err := write("cut", io.ErrUnexpectedEOF); err == nil {
		t.Error("a failed fill succeeded")
	}
	if entries, _ := os.ReadDir(blobs.dir); len(entries) != 2 {
		t.Errorf("a failed fill left a file: %v", entries)
	}
	blob, err := blobs.Open("a")
	f.must(err)
	if text, _ := io.ReadAll(blob); string(text) != "content of a" {
		t.Errorf("read %q", text)
	}
	f.must(errors.Join(blob.Close(), os.Rename(blobs.path("b"), blobs.path("a"))))
	if _, err := blobs.Open("a"); !errors.Is(err, keys.ErrForged) {
		t.Errorf("a swapped file: %v", err)
	}
	f.must(errors.Join(write("kept", nil), write("orphan", nil), os.WriteFile(filepath.Join(blobs.dir, ".partial-1"), nil, 0o600)))
	blobs, err = OpenBlobs(filepath.Dir(blobs.dir), "things", f.vault)
	f.must(err)
	f.must(blobs.RemoveOrphans(func(id string) bool { return id == "kept" }))
	if entries, _ := os.ReadDir(blobs.dir); len(entries) != 2 || entries[0].Name() != "a.age" || entries[1].Name() != "kept.age" {
		t.Errorf("after RemoveOrphans: %v", entries)
	}
	if _, err := blobs.Open("orphan"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a swept file: %v", err)
	}
}
