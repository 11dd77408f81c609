package slurm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// WorkerCommand is the subcommand that a job runs. Its arguments are for Work.
const WorkerCommand = "slurm-worker"

// The exit codes by which the script says why the worker never ran.
const (
	exitNoHome        = 97
	exitNotExecutable = 126
)

// script waits for the program's copy to show. It prefers the installed program if that is the
// same, since a security module may grant user namespaces to that path alone.
const script = `#!/bin/sh
copy=%s installed=%s tries=%d
[ -d %s ] || tries=10
until ls "${copy%%/*}" && [ -e "$copy" ]; do
	[ $((tries -= 1)) -gt 0 ] || exit %d
	sleep 1
done
cmp -s "$installed" "$copy" && copy=$installed
exec "$copy" %s
`

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// scriptFor is a job's script. It holds paths and the job's name, and nothing of the run.
func (f Folder) scriptFor(name, program string) string {
	installed, _ := os.Executable()
	scontrol, _ := exec.LookPath("scontrol")
	args := strings.Join([]string{WorkerCommand, quote(string(f)), name, quote(scontrol)}, " ")
	return fmt.Sprintf(script, quote(program), quote(installed), Lag/time.Second, quote(filepath.Dir(string(f))), exitNoHome, args)
}

// failure explains a job that ended before its worker said why.
func (s status) failure() string {
	switch s.exitCode {
	case exitNoHome:
		return fmt.Sprintf("the node %s cannot see glados-agent's home; put that on a shared file system, with --home", s.node)
	case exitNotExecutable:
		return fmt.Sprintf("the node %s cannot run this glados-agent: it has another kind of processor, or forbids programs in the home", s.node)
	}
	return fmt.Sprintf("job %s ended as %s (%s)", s.id, s.state, s.reason)
}
