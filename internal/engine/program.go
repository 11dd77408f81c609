package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

// Program is one command line that is run as a trial would be, but belongs to no experiment.
type Program struct {
	Argv []string
	// Folder, if set, is what it finds in its working folder. What it writes there stays its own.
	Folder string
	// Hidden are the paths in Folder, absolute like it, that it must not find.
	Hidden    []string
	Network   bool
	Secrets   map[string]keys.Secret
	Timeout   time.Duration
	MaxOutput int64
}

// Programs runs programs, any number at once.
type Programs struct {
	Home home.Dir

	mu      sync.Mutex
	idle    *worker                // its supervisor is ready for the next program
	pythons map[string]knownPython // by command
}

// knownPython spares a program the start of one more Python, for as long as nothing is installed in it.
type knownPython struct {
	interpreter
	stamp string
}

func stampOf(i interpreter) string {
	var stamp strings.Builder
	for _, path := range append([]string{filepath.Join(i.userBase(), "lib")}, i.Read...) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

// NextMoment is the first moment after t at which agents are shown how work that began at start stands.
func NextMoment(start, t time.Time) time.Time {
	_, next := checkpoints(start, t)
	return next
}

// Run returns when the program has ended, and leaves nothing of it. An error is never the program's doing.
func (ps *Programs) Run(ctx context.Context, p Program, o sandbox.Observer) (outcome sandbox.Outcome, err error) {
	found, err := ps.interpreter(ctx, p)
	if err != nil {
		return outcome, err
	}
	libraries := found.libraryFolders(Access{Source: p.Folder})
	if err := cmp.Or(ps.Home.ProtectCode(slices.Concat(found.Read, libraries)), os.MkdirAll(ps.Home.Work(), 0o700)); err != nil {
		return outcome, err
	}
	dir, err := os.MkdirTemp(ps.Home.Work(), "")
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, wipe(dir)) }()
	lock, err := lockFolder(dir)
	if err != nil {
		return outcome, err
	}
	defer lock.Close()
	t, err := p.trial(ps.Home, dir, found, loader.Libraries(libraries))
	if err != nil {
		return outcome, err
	}
	limits := sandbox.DefaultLimits()
	limits.Output = p.MaxOutput
	w := cmp.Or(ps.swapIdle(nil), &worker{home: string(ps.Home)})
	defer ps.keep(w)
	return w.run(ctx, limits, t, o)
}

func (ps *Programs) swapIdle(w *worker) *worker {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	w, ps.idle = ps.idle, w
	return w
}

func (ps *Programs) keep(w *worker) {
	if spare := ps.swapIdle(w); spare != nil {
		spare.close()
	}
}

// Close ends the idle supervisor. Call it once no program runs.
func (ps *Programs) Close() { ps.keep(nil) }

var pythonName = regexp.MustCompile(`^python[\d.]*$`)

// interpreter is the Python that the command names, else the folder's own .venv, else the python3 on PATH.
// Any command may call it.
func (ps *Programs) interpreter(ctx context.Context, p Program) (interpreter, error) {
	name, command := p.Argv[0], python
	isPython, onlyName := pythonName.MatchString(filepath.Base(name)), !strings.Contains(name, "/")
	switch own := filepath.Join(p.Folder, ".venv/bin/python"); {
	case isPython && filepath.IsAbs(name):
		command = name
	case isPython && !onlyName:
		command = filepath.Join(p.Folder, name)
	case p.Folder != "" && exists(own):
		command = own
	}
	found, err := ps.python(ctx, command)
	if err != nil && isPython {
		return found, err
	}
	if onlyName || filepath.IsAbs(name) {
		found.addTool(name)
	}
	return found, nil
}

func (ps *Programs) python(ctx context.Context, name string) (interpreter, error) {
	command, err := onPath(name)
	if err != nil {
		return interpreter{}, err
	}
	ps.mu.Lock()
	known, ok := ps.pythons[command]
	ps.mu.Unlock()
	if ok && known.stamp == stampOf(known.interpreter) {
		return known.interpreter, nil
	}
	found, err := new(interpreters).resolve(ctx, ps.Home, command, probePython)
	if err != nil {
		return interpreter{}, err
	}
	found.Read, found.Bin = slices.Clip(found.Read), slices.Clip(found.Bin) // each program appends to them
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.pythons == nil {
		ps.pythons = map[string]knownPython{}
	}
	ps.pythons[command] = knownPython{found, stampOf(found)}
	return found, nil
}

// trial lays the program's files out in dir.
func (p Program) trial(h home.Dir, dir string, i interpreter, libraries []string) (t sandbox.Trial, err error) {
	const work = "work"
	t = sandbox.Trial{
		Dir: filepath.Join(dir, "parent", "own"), Bundle: filepath.Join(dir, "bundle"), OverlayWork: filepath.Join(dir, "overlay"),
		// The shell only enters the folder and searches PATH. It never parses the arguments.
		Argv:    append([]string{"/bin/sh", "-c", `cd ` + work + ` && exec "$@"`, "sh"}, p.Argv...),
		Network: p.Network, Timeout: p.Timeout, Secrets: Access{Secrets: p.Secrets}.masks(),
	}
	commands := filepath.Join(dir, "python")
	if err := errors.Join(os.MkdirAll(t.Dir, 0o700), os.Mkdir(t.Bundle, 0o700), i.installCommands(commands)); err != nil {
		return t, err
	}
	shown := newFolderView(t.Bundle, p.Hidden)
	if err := shown.add(work, p.Folder); err != nil {
		return t, err
	}
	// An editable install names the whole folder.
	installed := slices.DeleteFunc(slices.Concat(i.Read, libraries), func(path string) bool {
		path = realPath(path)
		return shown.holdsHidden[path] || tree.WithinAny(path, p.Hidden)
	})
	if t.Read, err = sandbox.Readable(string(h), installed...); err != nil {
		return t, err
	}
	t.Read, t.Links = slices.Concat(t.Read, shown.read, []string{commands}), shown.links

	path := slices.Concat(i.Bin, systemPath)
	if i.Path != "" {
		path = append([]string{commands, filepath.Dir(i.Path)}, path...)
	}
	env := environment{"PATH": strings.Join(path, ":"), "HOME": t.Dir, "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
	if folders := loader.SearchPath(); len(folders) > 0 {
		env[loader.PathVar] = strings.Join(folders, ":")
	}
	env.set(slices.Concat(i.Env, sandbox.GPUChoice(), offlineVariables)...)
	for name, secret := range p.Secrets {
		env[name] = secret.Reveal()
	}
	t.Env = env.list()
	return t, nil
}
