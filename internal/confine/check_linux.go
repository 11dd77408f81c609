package confine

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
)

const checkTimeout = 30 * time.Second

// isolation is what bubblewrap is asked for besides mounts. Its version 0.4 has every option that is used here.
var isolation = []string{
	"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net", "--unshare-cgroup-try",
	"--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
}

// Check returns an *Unavailable if the sandbox cannot be built here. Run makes the same test.
func Check(g hosts.Gateway) error {
	bwrap, err := findBubblewrap(g.Home)
	if err != nil {
		return err
	}
	return probe(bwrap, g)
}

// systemProgram finds a program that is to run outside the sandbox, or returns "".
// It does not search PATH, which may name a folder that an agent once wrote in.
func systemProgram(name string) string {
	for _, folder := range []string{"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"} {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path
		}
	}
	return ""
}

func findBubblewrap(dir home.Dir) (string, error) {
	const remedy = `install it: "sudo apt install bubblewrap", or the same with dnf or pacman; or set ` + BubblewrapEnvVar + " to the whole path of your own copy"
	path := os.Getenv(BubblewrapEnvVar)
	if path == "" {
		if path = systemProgram("bwrap"); path == "" {
			return "", &Unavailable{"bubblewrap (bwrap) is not in the system's folders", remedy}
		}
	} else if _, err := exec.LookPath(path); err != nil || !filepath.IsAbs(path) {
		return "", &Unavailable{fmt.Sprintf("%s is %s, which is not the whole path of a program", BubblewrapEnvVar, path), remedy}
	}
	if dir.CheckSandboxes(home.Protected{Code: []string{path}}) != nil {
		return "", &Unavailable{"a confined agent can change " + path + ", which runs outside the sandbox", "quit that agent, and install bubblewrap anew"}
	}
	return path, nil
}

// probe runs InsideProbe in a sandbox.
func probe(bwrap string, g hosts.Gateway) error {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	var snapshot bytes.Buffer
	_ = gob.NewEncoder(&snapshot).Encode(snapshotOutside(nil)) // if it is cut short, the probe fails
	cmd := exec.CommandContext(ctx, bwrap, slices.Concat(isolation, []string{
		"--new-session", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--ro-bind", g.Binary, g.Binary, // it may be in /dev/shm
		"--", g.Binary, InsideCommand, ProbeCommand, "--home", string(g.Home),
	})...)
	cmd.Env, cmd.Dir, cmd.Stdin = []string{}, "/", &snapshot
	if said, err := cmd.CombinedOutput(); err != nil {
		return &Unavailable{
			Cause:  fmt.Sprintf("bubblewrap cannot make a sandbox here (%v): %.300s", err, strings.Join(strings.Fields(string(said)), " ")),
			Remedy: NamespacesRemedy("bwrap", bwrap),
		}
	}
	return nil
}

// InsideProbe sets up and verifies the isolation as Inside does, and starts no command.
func InsideProbe() error {
	runtime.LockOSThread()
	j := job{NoUserNamespaces: true}
	if err := gob.NewDecoder(os.Stdin).Decode(&j.Outside); err != nil {
		return errNotInside
	}
	if err := j.isolate(); err != nil {
		return err
	}
	_, err := listenOnLoopback(nil)
	return err
}
