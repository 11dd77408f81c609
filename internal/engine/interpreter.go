package engine

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
)

// probeTimeout bounds the wait for an interpreter to say where it lives.
const probeTimeout = 30 * time.Second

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
}

// interpreterName is the command that runs the program, or "" if it runs itself.
func interpreterName(executable string) string {
	return map[string]string{".py": python, ".jar": java}[strings.ToLower(path.Ext(executable))]
}

// CheckRuntime says, for the operator, what this machine lacks to run the program.
func CheckRuntime(executable string) error {
	_, err := onPath(interpreterName(executable))
	return err
}

// RuntimePaths lists the files and folders that trials and the broker run or read for
// the Python and the Java on PATH: the commands, their installations, their packages
// and the targets of editable installs. Some may not exist yet. One that does not run
// is reported in the error, beside the paths that are known all the same.
func RuntimePaths(ctx context.Context, dir home.Dir) (paths []string, err error) {
	for _, name := range []string{python, java} {
		command, missing := onPath(name)
		if missing != nil {
			continue
		}
		found, failed := new(interpreters).resolve(ctx, name)
		if paths, err = append(paths, command), errors.Join(err, failed); failed == nil {
			paths = append(append(paths, found.Path), found.Read...)
		}
	}
	return paths, err
}

func onPath(name string) (string, error) {
	command, err := exec.LookPath(name)
	if name != "" && err != nil {
		return "", fmt.Errorf("no %s on PATH", name)
	}
	return command, nil
}

// interpreterFor is interpreterName, but a script that calls Python gets the
// operator's too: it would otherwise run the system's, and nobody would be told.
func (e *Engine) interpreterFor(row experiment) string {
	name := interpreterName(row.Executable)
	if name == "" && e.callsPython(row) {
		if _, err := onPath(python); err == nil {
			return python
		}
	}
	return name
}

// callsPython is false for a program that cannot be read. The run then says why.
func (e *Engine) callsPython(row experiment) bool {
	blob, err := e.programs.Open(row.FileID)
	if err != nil {
		return false
	}
	defer blob.Close()
	archive, err := zip.NewReader(blob, blob.Size())
	if err != nil {
		return false
	}
	program, err := archive.Open(path.Clean(row.Executable))
	if err != nil {
		return false
	}
	defer program.Close()
	text, _ := io.ReadAll(io.LimitReader(program, maxScript))
	return bytes.HasPrefix(text, []byte("#!")) && bytes.Contains(text, []byte("python"))
}

// interpreters remembers where each command on PATH led, since a shim can take
// longer than ten trials. What that interpreter needs is asked anew for each run.
type interpreters struct{ real sync.Map }

func (c *interpreters) resolve(ctx context.Context, name string) (interpreter, error) {
	command, err := onPath(name)
	if err != nil || name == "" {
		return interpreter{}, err
	}
	probe := probePython
	if name == java {
		probe = probeJava
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if known, ok := c.real.Load(command); ok {
		if found, err := probe(ctx, known.(string)); err == nil {
			return found, nil
		}
	}
	found, err := probe(ctx, command)
	if err != nil {
		return interpreter{}, fmt.Errorf("%s does not run: %w", command, err)
	}
	c.real.Store(command, found.Path)
	return found, nil
}

// probeCommand runs outside the sandbox, so it runs where no bundle's files are.
func probeCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	return cmd
}

// pythonProbe prints the interpreter, the user's own packages, and every folder that it loads from.
// It names parts of a prefix, which may be a project's folder or the user's home.
const pythonProbe = `import os, site, sys
parts = "bin lib lib64 libexec include share etc ssl pyvenv.cfg".split()
paths = [sys.executable, site.getuserbase(), os.path.realpath(sys.executable)]
paths += [os.path.join(prefix, part) for prefix in (sys.prefix, sys.base_prefix) for part in parts] + sys.path
sys.stdout.buffer.write(b"\0" + b"\0".join(os.fsencode(p) for p in paths))`

func probePython(ctx context.Context, command string) (interpreter, error) {
	out, err := probeCommand(ctx, command, "-E", "-c", pythonProbe).Output()
	if err != nil {
		return interpreter{}, err
	}
	paths := strings.Split(string(out), "\x00")[1:] // after whatever a shim printed
	if len(paths) < 3 || !filepath.IsAbs(paths[0]) {
		return interpreter{}, errNoLocation
	}
	read := slices.DeleteFunc(paths[2:], func(p string) bool { return !filepath.IsAbs(p) })
	return interpreter{paths[0], read, []string{"PYTHONUSERBASE=" + paths[1]}}, nil
}

var errNoLocation = errors.New("it did not say where it is installed")

func probeJava(ctx context.Context, command string) (interpreter, error) {
	out, err := probeCommand(ctx, command, "-XshowSettings:properties", "-version").CombinedOutput()
	if err != nil {
		return interpreter{}, err
	}
	match := regexp.MustCompile(`(?m)^\s*java\.home = (/.*)$`).FindSubmatch(out)
	if match == nil {
		return interpreter{}, errNoLocation
	}
	javaHome := string(match[1])
	return interpreter{Path: filepath.Join(javaHome, "bin", java), Read: []string{javaHome}}, nil
}

// command is how the program starts in a trial's folder, with an environment that takes only the choice of GPUs from the console's.
func (i interpreter) command(program, config, dir string) (argv, env []string) {
	search := "/usr/local/bin:/usr/bin:/bin"
	if i.Path != "" {
		search = filepath.Dir(i.Path) + ":" + search
	}
	switch interpreterName(program) {
	case python:
		argv = []string{i.Path}
	case java:
		// The JVM ignores HOME and TMPDIR, and keeps its counters in /tmp.
		argv = []string{i.Path, "-XX:-UsePerfData", "-Duser.home=" + dir, "-Djava.io.tmpdir=" + dir, "-jar"}
	}
	env = slices.Concat([]string{"PATH=" + search, "HOME=" + dir, "TMPDIR=" + dir, "LANG=C.UTF-8"}, i.Env, sandbox.GPUChoice())
	return append(argv, program, config), env
}
