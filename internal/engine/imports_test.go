package engine

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestImportsBoundAnInterpreter(t *testing.T) {
	source, other := realPath(t.TempDir()), realPath(t.TempDir())
	link := filepath.Join(source, "link")
	if err := os.Symlink(other, link); err != nil {
		t.Fatal(err)
	}
	found := interpreter{Read: []string{source, other, link}}
	if got := (Access{Imports: []string{source}}).bound(found).Read; !slices.Equal(got, []string{source}) {
		t.Errorf("may read %v", got)
	}
	if got := (Access{}).bound(found).Read; len(got) != 3 {
		t.Errorf("the operator's own interpreter may read only %v", got)
	}
}
