package testkit

import (
	"os"
	"os/exec"
	"testing"
)

// ProgramWithLibraries compiles a program under dir that exits with 42. It needs a library that only
// searchPath finds, as with environment modules, and that needs one that only an RPATH finds, as with Spack.
func ProgramWithLibraries(tb testing.TB, dir string) (program, searchPath string) {
	tb.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		tb.Skip(err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		tb.Fatal(err)
	}
	build := exec.Command("sh", "-ec", `mkdir -p spack/lib module app
		echo 'int inner(void) { return 42; }' | cc -xc - -shared -fPIC -o spack/lib/libinner.so
		echo 'int inner(void); int outer(void) { return inner(); }' |
			cc -xc - -shared -fPIC -o module/libouter.so -Lspack/lib -linner -Wl,-rpath,'$ORIGIN/../spack/lib'
		echo 'int outer(void); int main(void) { return outer(); }' | cc -xc - -o app/program -Lmodule -louter -Wl,-rpath-link,spack/lib`)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, out)
	}
	return dir + "/app/program", dir + "/module"
}
