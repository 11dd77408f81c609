package engine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// probeTimeout bounds the wait for an interpreter to say where it lives.
const probeTimeout = 30 * time.Second

const (
	python = "python3"
	java   = "java"
)

// interpreter is how a program is started. It is zero for a native one.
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
	name := interpreterName(executable)
	if _, err := exec.LookPath(name); name != "" && err != nil {
		return fmt.Errorf("no %s on PATH", name)
	}
	return nil
}

// interpreters remembers where each command on PATH led, since a shim can take
// longer than ten trials. What that interpreter needs is asked anew for each run.
type interpreters struct{ real sync.Map }

func (c *interpreters) resolve(ctx context.Context, executable string) (interpreter, error) {
	name := interpreterName(executable)
	if err := CheckRuntime(executable); err != nil || name == "" {
		return interpreter{}, err
	}
	probe := probePython
	if name == java {
		probe = probeJava
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	onPath, _ := exec.LookPath(name)
	if known, ok := c.real.Load(onPath); ok {
		if found, err := probe(ctx, known.(string)); err == nil {
			return found, nil
		}
	}
	found, err := probe(ctx, onPath)
	if err != nil {
		return interpreter{}, fmt.Errorf("%s does not run: %w", onPath, err)
	}
	c.real.Store(onPath, found.Path)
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

// command is how the program starts in a trial's folder, with an environment that owes nothing to the console's.
func (i interpreter) command(program, config, dir string) (argv, env []string) {
	search := "/usr/local/bin:/usr/bin:/bin"
	if i.Path != "" {
		argv, search = []string{i.Path}, filepath.Dir(i.Path)+":"+search
	}
	if interpreterName(program) == java {
		// The JVM ignores HOME and TMPDIR, and keeps its counters in /tmp.
		argv = append(argv, "-XX:-UsePerfData", "-Duser.home="+dir, "-Djava.io.tmpdir="+dir, "-jar")
	}
	env = append([]string{"PATH=" + search, "HOME=" + dir, "TMPDIR=" + dir, "LANG=C.UTF-8"}, i.Env...)
	return append(argv, program, config), env
}
