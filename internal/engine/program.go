package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

	runtimes runtimes
	wiping   sync.WaitGroup
	idle     atomic.Pointer[worker] // its supervisor is ready for the next program
}

// NextMoment is the first moment after t at which agents are shown how work that began at start stands.
func NextMoment(start, t time.Time) time.Time {
	_, next := checkpoints(start, t)
	return next
}

// Run returns when the program has ended. Its files are wiped just after. An error is never the program's doing.
func (ps *Programs) Run(ctx context.Context, p Program, o sandbox.Observer) (outcome sandbox.Outcome, err error) {
	found, err := ps.runtimes.of(ctx, ps.Home, p)
	if err != nil {
		return outcome, err
	}
	if err := cmp.Or(ps.Home.ProtectCode(slices.Concat(found.Read, found.folders)), os.MkdirAll(ps.Home.Work(), 0o700)); err != nil {
		return outcome, err
	}
	// An overlay hides paths at a cost that does not depend on what lies beside them. It cannot be made of a folder that holds the home.
	if len(p.Hidden) > 0 && !tree.Within(realPath(string(ps.Home)), p.Folder) {
		if outcome, err = ps.run(ctx, p, found, true, o); !errors.As(err, new(sandbox.SetupError)) {
			return outcome, err
		}
	}
	return ps.run(ctx, p, found, false, o)
}

func (ps *Programs) run(ctx context.Context, p Program, found programRuntime, overlay bool, o sandbox.Observer) (outcome sandbox.Outcome, err error) {
	dir, err := os.MkdirTemp(ps.Home.Work(), "")
	if err != nil {
		return outcome, err
	}
	defer ps.wiping.Go(func() { _ = wipe(dir) }) // the next start wipes what this cannot
	lock, err := lockFolder(dir)
	if err != nil {
		return outcome, err
	}
	defer lock.Close()
	t, err := p.trial(ps.Home, dir, found.interpreter, found.libraries, overlay)
	if err != nil {
		return outcome, err
	}
	limits := sandbox.DefaultLimits()
	limits.Output = p.MaxOutput
	w := cmp.Or(ps.idle.Swap(nil), &worker{home: string(ps.Home)})
	defer ps.keep(w)
	return w.run(ctx, limits, t, o)
}

func (ps *Programs) keep(w *worker) {
	if spare := ps.idle.Swap(w); spare != nil {
		spare.close()
	}
}

// Close ends the idle supervisor. Call it once no program runs.
func (ps *Programs) Close() {
	ps.keep(nil)
	ps.wiping.Wait()
}

// trial lays the program's files out in dir.
func (p Program) trial(h home.Dir, dir string, i interpreter, libraries []string, overlay bool) (t sandbox.Trial, err error) {
	const work = "work"
	t = sandbox.Trial{
		Dir: filepath.Join(dir, "parent", "own"), Bundle: filepath.Join(dir, "bundle"), OverlayWork: filepath.Join(dir, "overlay"),
		// The shell only enters the folder, searches PATH and joins the streams, so that they keep their order. It never parses the arguments.
		Argv:    append([]string{"/bin/sh", "-c", `cd ` + work + ` && exec "$@" 2>&1`, "sh"}, p.Argv...),
		Network: p.Network, Timeout: p.Timeout, Secrets: Access{Secrets: p.Secrets}.masks(),
	}
	commands := filepath.Join(dir, "python")
	if err := errors.Join(os.MkdirAll(t.Dir, 0o700), os.Mkdir(t.Bundle, 0o700), i.installCommands(commands)); err != nil {
		return t, err
	}
	shown := newFolderView(t.Bundle, p.Hidden)
	add := shown.add
	if overlay {
		add = shown.addOverlay
	}
	if err := add(work, p.Folder); err != nil {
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
