package nodes

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
)

// ssh reaches a jump host with another ssh, which gets none of its options, and so would open a control socket if
// the user's config has one. It starts that ssh, as it does any ProxyCommand, with "$SHELL -c". So this program
// stands in for the shell, and adds the options. That holds for each hop, whatever config the hop is read from.

// shellEnv names the user's own shell.
const shellEnv = "GLADOS_AGENT_SHELL"

// asShell returns the settings that put the program self in place of the user's shell.
func asShell(self, shell string) []string {
	return []string{"SHELL=" + self, shellEnv + "=" + cmp.Or(shell, "/bin/sh")}
}

var startsSSH = regexp.MustCompile(`^exec\s+(\S*/)?ssh\s`)

// runInShell turns this process into the user's shell, with the command that ssh gave it.
func runInShell() error {
	command := os.Args[2]
	if ssh := startsSSH.FindString(command); ssh != "" {
		command = ssh + "-o '" + strings.Join(sshOptions, "' -o '") + "' " + command[len(ssh):]
	}
	shell, err := exec.LookPath(os.Getenv(shellEnv))
	if err == nil {
		err = syscall.Exec(shell, []string{shell, "-c", command}, os.Environ())
	}
	return fmt.Errorf("starting your shell for ssh: %w", err)
}
