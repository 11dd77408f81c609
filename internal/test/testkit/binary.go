package testkit

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// These are taken before any test can change them.
var (
	startDir, _ = os.Getwd()
	startEnv    = append(os.Environ(), "CGO_ENABLED=0") // as it ships, even under the race detector
	tempDir     = os.TempDir()
	goTool, _   = exec.LookPath("go")
)

var buildOnce = sync.OnceValues(build)

// Binary returns the path of glados-agent, built from the current sources. Test
// processes share one build, and any user may run it.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := buildOnce()
	must(tb, err)
	return path
}

// BinaryEnv hands the build to a test that runs itself again as another user.
const BinaryEnv = "GLADOS_AGENT_TEST_BINARY"

func build() (string, error) {
	if path := os.Getenv(BinaryEnv); path != "" {
		return path, nil
	}
	goMod, err := runGo("env", "GOMOD")
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(goMod))
	dependOnSources(root)

	checkout := sha256.Sum256([]byte(root))
	dir := filepath.Join(tempDir, fmt.Sprintf("glados-agent-build-%d-%x", os.Getuid(), checkout[:4]))
	lock, err := lockOwnDir(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "glados-agent")
	if _, err := runGo("build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "glados-agent/cmd/glados-agent"); err != nil {
		return "", err
	}
	return path, os.Chmod(path, 0o755)
}

func runGo(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(goTool, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = startDir, startEnv, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return string(out), nil
}

// dependOnSources lists the module's folders. That is how "go test" learns not
// to reuse a cached result once the binary's sources have changed.
func dependOnSources(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}

// lockOwnDir creates dir if need be, and waits for its lock. It refuses one that another user made.
func lockOwnDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(dir); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return nil, fmt.Errorf("%s is not this user's own folder", dir)
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, f.Chmod(0o755)
}
