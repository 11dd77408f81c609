package home

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestStagedSourcesRoundTrip(t *testing.T) {
	d := Dir(t.TempDir())
	if got, err := d.Staged(); got != nil || err != nil {
		t.Fatalf("before any write: %q, %v", got, err)
	}
	want := []string{"/a b/100%?#", "/é/\xff\n"}
	if err := d.WriteStaged(want); err != nil {
		t.Fatal(err)
	}
	if got, err := d.Staged(); !slices.Equal(got, want) || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	for text, cause := range map[string]string{"": "damaged", `{"version":2}`: "version 2", `{"version":1,"paths":["a"]}`: "not an absolute path"} {
		if err := os.WriteFile(d.stagedList(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := d.Staged(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestHeldFoldersAreListedUntilClosed(t *testing.T) {
	d := Dir(t.TempDir())
	held, err := d.RecordSandbox(func() (Sandbox, error) { return Sandbox{Writable: Paths{"/work"}}, nil })
	if got := d.ConfinedFolders(); err != nil || !slices.Equal(got, []string{"/work"}) {
		t.Fatalf("while held: %q, %v", got, err)
	}
	if err := held.Close(); err != nil || d.ConfinedFolders() != nil {
		t.Fatalf("after Close: %q, %v", d.ConfinedFolders(), err)
	}
}

func TestARunningSandboxMayReadAllowedDataButNoSecret(t *testing.T) {
	d := Dir(t.TempDir())
	record, err := d.RecordSandbox(func() (Sandbox, error) {
		return Sandbox{Writable: Paths{"/w"}, ReadOnly: Paths{"/w/data"}, Hidden: Paths{"/w/secret"}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer record.Close()
	if err := d.CheckSandboxes(Protected{Data: Paths{"/w/data"}, Secrets: Paths{"/w/secret"}}); err != nil {
		t.Error(err)
	}
	if d.CheckSandboxes(Protected{Secrets: Paths{"/w/data/secret"}}) == nil {
		t.Error("a readable secret was accepted")
	}
}

func TestOnlyAStartingConsoleReplacesADamagedList(t *testing.T) {
	d := Dir(t.TempDir())
	if err := os.WriteFile(d.protectedList(), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if d.ProtectCode([]string{"/a"}) == nil {
		t.Error("a run dropped what the list held")
	}
	if err := d.ProtectConsole([]string{"/b"}, nil); err != nil {
		t.Fatal(err)
	}
	if got, err := d.Protected(); err != nil || !slices.Equal(got.Code, Paths{"/b"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
