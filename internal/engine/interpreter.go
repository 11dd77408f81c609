package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
	"glados-agent/internal/panics"
)

// maxScript is how much of a script is searched for a call of Python.
const maxScript = 64 << 10

const (
	python = "python3"
	java   = "java"
)

// interpreter is the Python or Java that a program needs. It is zero if it needs neither.
type interpreter struct {
	Path string   `json:"path"` // the real one, not a version manager's shim
	Read []string `json:"read"`
	Env  []string `json:"env"`
	Bin  []string `json:"bin,omitempty"` // more folders of commands
	// Projects are the folders that are installed as editable. Trials may read only what Read names of them.
	Projects []string `json:"projects,omitempty"`
}

const userBaseVar = "PYTHONUSERBASE="

// interpreterName is the command that runs the program, or "" if it runs itself.
func interpreterName(executable string) string {
	return map[string]string{".py": python, ".jar": java}[strings.ToLower(path.Ext(executable))]
}

// CheckRuntime says, for the operator, what this machine lacks to run the program.
func CheckRuntime(executable string) error {
	_, err := onPath(interpreterName(executable))
	return err
}

func onPath(name string) (string, error) {
	command, err := exec.LookPath(name)
	if filepath.IsAbs(name) && err != nil {
		return "", fmt.Errorf("there is no interpreter at %s", name)
	} else if name != "" && err != nil {
		return "", fmt.Errorf("no %s on PATH", name)
	}
	return command, nil
}

// findInterpreter finds what a stored experiment runs with.
func (e *Engine) findInterpreter(ctx context.Context, row experimentRow, access Access) (interpreter, error) {
	m, err := experiment.Parse(row.Manifest)
	if err != nil {
		return interpreter{}, nil // the run says why
	}
	job := Job{Experiment: m, Zip: io.NewSectionReader(nil, 0, 0), Access: access}
	if blob, err := e.programs.Open(row.FileID); err == nil {
		defer blob.Close()
		job.Zip = blob.SectionReader
	}
	return e.interpreters.forJob(ctx, e.config.Home, job)
}

// startingInterpreter is findInterpreter for a run that has yet to start. If its access
// cannot be had, it is zero: the run then pauses with the cause, and finds it later.
func (e *Engine) startingInterpreter(ctx context.Context, row experimentRow) (interpreter, error) {
	var access Access
	if panics.Catch(func() (err error) { access, err = e.access(row.ID); return err }) != nil {
		return interpreter{}, nil //nolint:nilerr // see above
	}
	return e.findInterpreter(ctx, row, access)
}

// forJob is the interpreter that the program's name calls for. A script that calls Python
// gets the operator's too: it would otherwise run the system's, and nobody would be told.
func (c *interpreters) forJob(ctx context.Context, dir home.Dir, job Job) (interpreter, error) {
	if job.Experiment.Kind == experiment.SweepFile {
		return c.forSweepFile(ctx, dir, job)
	}
	name := interpreterName(job.Experiment.Executable)
	if name == "" && callsPython(job) {
		if _, err := onPath(cmp.Or(job.Access.Python, python)); err == nil {
			name = python
		}
	}
	if name == python {
		found, err := c.resolve(ctx, dir, cmp.Or(job.Access.Python, python), probePython)
		return job.Access.bound(found), err
	}
	return c.resolve(ctx, dir, name, probeJava)
}

// callsPython is false for a program that cannot be read. The run then says why.
func callsPython(job Job) bool {
	archive, err := openZip(job.Zip)
	if err != nil {
		return false
	}
	program, err := archive.Open(path.Clean(job.Experiment.Executable))
	if err != nil {
		return false
	}
	defer program.Close()
	text, _ := io.ReadAll(io.LimitReader(program, maxScript))
	return bytes.HasPrefix(text, []byte("#!")) && bytes.Contains(text, []byte("python"))
}

// installation lists the folders that belong to the interpreter itself. A
// prefix may be a project's own folder, so its usual parts are listed too.
func (i interpreter) installation() (paths []string) {
	for _, executable := range []string{i.Path, realPath(i.Path)} {
		for _, part := range []string{"..", ".", "../lib", "../lib64", "../pyvenv.cfg"} {
			paths = append(paths, filepath.Join(filepath.Dir(executable), part))
		}
	}
	if userBase := i.userBase(); userBase != "" {
		paths = append(paths, userBase)
	}
	return paths
}

// libraryFolders lists where trials look for shared libraries. Nothing in the live source chooses one, or is one.
func (i interpreter) libraryFolders(a Access) []string {
	var source []string
	if folder := a.sourceFolder(); folder != "" {
		source = []string{realPath(folder)}
	}
	return loader.Folders(i.Path, source)
}

// userBase is where "pip install --user" puts things. It is empty unless this is a Python.
func (i interpreter) userBase() string {
	for _, variable := range i.Env {
		if userBase, ok := strings.CutPrefix(variable, userBaseVar); ok {
			return userBase
		}
	}
	return ""
}

// missingCommands are the names of Python that would not lead to this one from its own folder. Debian has no "python".
func (i interpreter) missingCommands() []string {
	return slices.DeleteFunc([]string{"python", python}, func(name string) bool {
		return i.userBase() == "" || realPath(filepath.Join(filepath.Dir(i.Path), name)) == realPath(i.Path)
	})
}

// installCommands writes a script for each of missingCommands. A link would lose a virtual environment.
func (i interpreter) installCommands(dir string) (err error) {
	script := "#!/bin/sh\nexec '" + strings.ReplaceAll(i.Path, "'", `'\''`) + "' \"$@\"\n"
	// While a forked child shares a file that is open for writing, nobody can execute it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, name := range i.missingCommands() {
		err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	return err
}
