package doctor

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// checkLogout says whether systemd lets the broker and its trials outlive the user's last login. Without systemd it finds nothing.
func checkLogout(ctx context.Context) []Finding {
	const subject = "after logout"
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	show := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "loginctl", append(args, "--value")...).Output() // nothing where logind does not run
		return strings.TrimSpace(string(out))
	}
	switch kills := show("show-session", "--property=KillUserProcesses"); {
	case kills == "":
		return nil
	case kills == "yes":
		return []Finding{{Warning, subject, "systemd ends your processes when you log out (KillUserProcesses=yes), the broker too",
			`run "loginctl enable-linger" once, and start the broker with "systemd-run --user --scope glados-agent"`}}
	case show("show-user", strconv.Itoa(os.Getuid()), "--property=Linger") == "no" && os.Getuid() != 0:
		return []Finding{{Warning, subject, "systemd ends your running trials when you log out, since it holds their limits", `run "loginctl enable-linger" once`}}
	}
	return []Finding{{OK, subject, "systemd leaves the broker running", ""}}
}
