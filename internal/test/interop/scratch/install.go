package scratch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

const nodeMajor = 24

var pinned = regexp.MustCompile(`.@\d+\.\d+\.\d+(-[\w.]+)?$`)

// Cache is the folder that keeps what is installed.
func Cache() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "glados-agent-interop"), err
}

// install keeps each set of packages in the user's cache folder, so only the first run needs a network.
func install(packages []string) (node, prefix string, err error) {
	for _, p := range packages {
		if !pinned.MatchString(p) {
			return "", "", fmt.Errorf("the package %s is not pinned to one version", p)
		}
	}
	cache, err := Cache()
	if err != nil {
		return "", "", err
	}
	if node, err = findNode(cache); err != nil {
		return "", "", err
	}
	prefix = filepath.Join(cache, fmt.Sprintf("npm-%.8x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	npm := exec.Command("npm", append([]string{"install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)...)
	npm.Env = append(os.Environ(), "PATH="+filepath.Dir(node)+":"+os.Getenv("PATH"))
	return node, prefix, Once(prefix, npm)
}

// findNode takes the Node on PATH if it is new enough, and conda-forge's otherwise.
func findNode(cache string) (string, error) {
	version, _ := exec.Command("node", "--print", "parseInt(process.versions.node).toString()").Output()
	if major, _ := strconv.Atoi(strings.TrimSpace(string(version))); major >= nodeMajor {
		return exec.LookPath("node")
	}
	dir := filepath.Join(cache, fmt.Sprint("node-", nodeMajor))
	err := Once(dir, exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge", fmt.Sprint("nodejs=", nodeMajor)))
	if errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("these tests need Node %d or later on PATH, or micromamba to fetch it", nodeMajor)
	}
	return filepath.Join(dir, "bin", "node"), err
}

// Once runs the commands to fill dir, unless this or another process has done so.
func Once(dir string, commands ...*exec.Cmd) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	done := filepath.Join(dir, ".installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, cmd := range commands {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return os.WriteFile(done, nil, 0o600)
}
