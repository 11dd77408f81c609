package mongotest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// requireProgram returns mongod's path. Without one it skips the test, or in CI fails it.
func requireProgram(tb testing.TB) string {
	path, err := program()
	if err != nil && os.Getenv("CI") != "" {
		tb.Fatalf("CI must run the MongoDB tests: %v", err)
	} else if err != nil {
		tb.Skipf("no mongod: %v", err)
	}
	return path
}

var program = sync.OnceValues(func() (string, error) {
	path, err := exec.LookPath("mongod")
	if err == nil {
		return path, nil
	}
	if path, err = install(); err != nil {
		notice := fmt.Sprintf("\n*** SKIPPING THE MONGODB TESTS: mongod is not on PATH, and %v ***\n", err)
		fmt.Fprint(os.Stderr, notice)
		// go test hides the output of a package that passes.
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			fmt.Fprint(terminal, notice)
			terminal.Close()
		}
	}
	return path, err
})

// install gets mongod from conda-forge into the user's cache, once for all test processes.
func install() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "glados-agent")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	prefix := filepath.Join(dir, "mongodb")
	path := filepath.Join(prefix, "bin", "mongod")
	if exec.Command(path, "--version").Run() == nil {
		return path, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("neither is micromamba, which would install it")
	}
	if err := os.RemoveAll(prefix); err != nil { // what an interrupted install left
		return "", err
	}
	output, err := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "mongodb").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("micromamba could not install it: %w\n%s", err, output)
	}
	return path, nil
}
