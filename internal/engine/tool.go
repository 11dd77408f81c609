package engine

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// forSweepFile is the job's Python, which any command may call, with what the command itself needs.
func (c *interpreters) forSweepFile(ctx context.Context, dir home.Dir, job Job) (interpreter, error) {
	command, _ := job.Experiment.Trial(0).Command(experiment.Launch{Interpreter: python}) // it lacks only the values of ${envvar:X}
	found, err := c.resolve(ctx, dir, cmp.Or(job.Access.Python, python), probePython)
	if err != nil && (job.Access.Python != "" || slices.Contains(command.Args, python)) {
		return interpreter{}, err
	}
	if name := command.Args[0]; name != python && !strings.Contains(name, "/") {
		found.addTool(name)
	}
	return found, nil
}

// addTool lets trials run a command that only the operator's PATH has, such as an Rscript from conda.
func (i *interpreter) addTool(name string) {
	command, err := onPath(name)
	own := i.Path != "" && tree.Exists(filepath.Join(filepath.Dir(i.Path), name))
	if own || err != nil || slices.Contains(systemPath, filepath.Dir(command)) {
		return
	}
	i.Bin, i.Read = append(i.Bin, filepath.Dir(command)), append(i.Read, command)
	// These two hold much that belongs to no installation.
	userHome, _ := os.UserHomeDir()
	shared := []string{realPath(userHome), realPath(filepath.Join(userHome, ".local"))}
	bin := filepath.Dir(realPath(command))
	if prefix := filepath.Dir(bin); filepath.Base(bin) == "bin" && !slices.Contains(shared, prefix) {
		for _, part := range []string{"bin", "lib", "lib64", "libexec", "share", "etc", "conf"} {
			i.Read = append(i.Read, filepath.Join(prefix, part))
		}
	}
}
