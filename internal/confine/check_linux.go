package confine

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

const (
	scopingABI   = 6 // the first version of Landlock that scopes abstract sockets
	checkTimeout = 30 * time.Second
)

// isolation is what bubblewrap is asked for besides mounts. The network stays, for the model's API.
var isolation = []string{
	"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
	"--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
}

// Check returns an *Unavailable if the sandbox cannot be built here.
func Check() error {
	bwrap, err := findBubblewrap()
	if err != nil {
		return err
	}
	return checkKernel(bwrap)
}

func findBubblewrap() (string, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", &Unavailable{
			Cause:  "bubblewrap (bwrap) is not on PATH",
			Remedy: `install it: "sudo apt install bubblewrap", or the same with dnf or pacman`,
		}
	}
	return path, nil
}

func checkKernel(bwrap string) error {
	abi, _ := ll.LandlockGetABIVersion() // without Landlock it is below 1
	if err := checkScoping(abi); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	trial := slices.Concat(isolation, []string{"--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"})
	if said, err := exec.CommandContext(ctx, bwrap, trial...).CombinedOutput(); err != nil {
		return &Unavailable{
			Cause:  fmt.Sprintf("bubblewrap cannot make a sandbox here (%v): %.300s", err, strings.TrimSpace(string(said))),
			Remedy: NamespacesRemedy("bwrap", "/usr/bin/bwrap"),
		}
	}
	return nil
}

func checkScoping(abi int) error {
	if abi >= scopingABI {
		return nil
	}
	return &Unavailable{
		Cause: "this kernel cannot keep a sandbox from abstract sockets, such as the desktop's",
		Remedy: `use Linux 6.12 or later, with Landlock in /sys/kernel/security/lsm: ` +
			`"sudo apt install linux-generic-hwe-24.04" on Ubuntu 24.04, "wsl --update" for WSL`,
	}
}
