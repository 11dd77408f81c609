package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// programRuntime is what a Program finds installed.
type programRuntime struct {
	interpreter
	folders, libraries []string // where it looks for shared libraries, and what it may read there
}

// stamp changes when something is installed in the runtime.
func (r programRuntime) stamp() string {
	var stamp strings.Builder
	for _, path := range slices.Concat([]string{filepath.Join(r.userBase(), "lib")}, r.Read, r.folders) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

// runtimes remembers each Python, since finding what it needs takes longer than many programs do.
type runtimes struct {
	known sync.Map // a stamped for each pair of a command and a folder
}

type stamped struct {
	runtime programRuntime
	stamp   string
}

var pythonName = regexp.MustCompile(`^python[\d.]*$`)

// of gives the Python that the command names, else the folder's own .venv, else the python3 on PATH. Any command may call it.
func (c *runtimes) of(ctx context.Context, dir home.Dir, p Program) (programRuntime, error) {
	name, command := p.Argv[0], python
	isPython, onlyName := pythonName.MatchString(filepath.Base(name)), !strings.Contains(name, "/")
	switch own := filepath.Join(p.Folder, ".venv/bin/python"); {
	case isPython && filepath.IsAbs(name):
		command = name
	case isPython && !onlyName:
		command = filepath.Join(p.Folder, name)
	case p.Folder != "" && tree.Exists(own):
		command = own
	case isPython && name != "python":
		command = name
	}
	found, err := c.python(ctx, dir, command, p.Folder)
	if err != nil && isPython {
		return found, err
	}
	if onlyName || filepath.IsAbs(name) {
		found.Read, found.Bin = slices.Clone(found.Read), slices.Clone(found.Bin)
		found.addTool(name)
	}
	return found, nil
}

// python gives the libraries even with an error.
func (c *runtimes) python(ctx context.Context, dir home.Dir, name, folder string) (found programRuntime, err error) {
	command, _ := onPath(name)
	key := [2]string{command, folder}
	stored, _ := c.known.Load(key)
	if known, ok := stored.(stamped); ok && known.stamp == known.runtime.stamp() {
		return known.runtime, nil
	}
	found.interpreter, err = new(interpreters).resolve(ctx, dir, name, probePython)
	found.folders = found.libraryFolders(Access{Source: folder})
	if found.libraries = loader.Libraries(found.folders); err == nil {
		c.known.Store(key, stamped{found, found.stamp()})
	}
	return found, err
}
