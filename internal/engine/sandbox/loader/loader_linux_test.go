package loader_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/test/testkit"
)

func TestLibrariesAreFoundBySearchPathAndRPATH(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	program, searchPath := testkit.ProgramWithLibraries(t, dir)
	t.Setenv(loader.PathVar, ":.:"+searchPath)
	expect := func(got []string, want ...string) {
		t.Helper()
		var ours []string
		for _, path := range got {
			if name, _ := filepath.Rel(dir, path); filepath.IsLocal(name) {
				ours = append(ours, name)
			}
		}
		if !slices.Equal(ours, want) {
			t.Errorf("got %q, want %q", ours, want)
		}
	}
	if got := loader.SearchPath(); !slices.Equal(got, []string{searchPath}) {
		t.Errorf("the search path is %q", got)
	}
	expect(loader.Linked(program, nil), "module/libouter.so", "spack/lib/libinner.so")
	expect(loader.Libraries(loader.Folders(program, nil)), "module/libouter.so", "spack/lib")
	expect(loader.Folders(program, []string{searchPath}))
	expect(loader.Linked(program, []string{dir + "/spack"}), "module/libouter.so")

	if err := os.Mkdir(dir+"/.spack-db", 0o700); err != nil {
		t.Fatal(err)
	}
	expect(loader.Libraries(loader.Folders(program, nil)), "module/libouter.so", "spack/lib", ".")
}
