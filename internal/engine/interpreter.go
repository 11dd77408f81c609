package engine

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"glados-agent/internal/engine/sandbox"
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
	if name != "" && err != nil {
		return "", fmt.Errorf("no %s on PATH", name)
	}
	return command, nil
}

// interpreterFor is interpreterName, but a script that calls Python gets the
// operator's too: it would otherwise run the system's, and nobody would be told.
func (e *Engine) interpreterFor(row experimentRow) string {
	name := interpreterName(row.Executable)
	if name == "" && e.callsPython(row) {
		if _, err := onPath(python); err == nil {
			return python
		}
	}
	return name
}

// callsPython is false for a program that cannot be read. The run then says why.
func (e *Engine) callsPython(row experimentRow) bool {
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

// installation lists the folders that belong to the interpreter itself. A
// prefix may be a project's own folder, so its usual parts are listed too.
func (i interpreter) installation() (paths []string) {
	for _, executable := range []string{i.Path, realPath(i.Path)} {
		for _, part := range []string{"..", ".", "../lib", "../lib64", "../pyvenv.cfg"} {
			paths = append(paths, filepath.Join(filepath.Dir(executable), part))
		}
	}
	for _, variable := range i.Env {
		if userBase, ok := strings.CutPrefix(variable, userBaseVar); ok {
			paths = append(paths, userBase)
		}
	}
	return paths
}

// lineBuffering is the environment that coreutils' stdbuf would set, if it is installed. With it,
// a C program that is killed has not lost its last lines. AddressSanitizer must be told to allow it.
var lineBuffering = sync.OnceValue(func() []string {
	for _, pattern := range []string{"/usr/lib*/coreutils/libstdbuf.so", "/usr/lib/*/coreutils/libstdbuf.so"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return []string{"LD_PRELOAD=" + found[0], "_STDBUF_O=L", "ASAN_OPTIONS=verify_asan_link_order=0"}
		}
	}
	return nil
})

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
	default:
		env = lineBuffering()
	}
	// Python would keep what it prints in a buffer, and lose it at a timeout.
	env = slices.Concat([]string{"PATH=" + search, "HOME=" + dir, "LANG=C.UTF-8", "PYTHONUNBUFFERED=1"}, env, i.Env, sandbox.GPUChoice())
	return append(argv, program, config), env
}
