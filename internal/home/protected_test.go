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
