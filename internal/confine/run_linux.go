package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// Run runs the command in the sandbox and returns its exit code. It never runs it outside.
func Run(o Options) (int, error) {
	signals := make(chan os.Signal, len(relayed)) // one that comes early waits here for the command
	signal.Notify(signals, relayed...)
	o.Ports = slices.Compact(slices.Sorted(slices.Values(o.Ports)))
	env, err := o.environment()
	if err = errors.Join(err, checkPorts(o.Ports)); err != nil {
		return 0, err
	}
	program, err := exec.LookPath(o.Command[0])
	if err != nil {
		return 0, fmt.Errorf("finding %s: %w", o.Command[0], errors.Unwrap(err))
	}
	if program, err = filepath.Abs(program); err != nil {
		return 0, err
	}
	a, err := newAccess(o)
	if err != nil {
		return 0, err
	}
	if err := a.checkOpenable(o.Gateway.Home); err != nil {
		return 0, err
	}
	firstStart := !tree.Exists(o.Gateway.Home.Confined(o.Gateway.Agent))
	bwrap, err := o.prepare(a)
	if err != nil {
		return 0, err
	}
	dir := o.Gateway.Home
	var t mountTree
	var gitRemark string
	defer func() {
		if len(dir.ConfinedFolders()) == 0 { // another sandbox may have them mounted
			t.removePlaceholders()
		}
	}()
	record, err := dir.RecordSandbox(func() (home.Sandbox, error) {
		err := a.load(o)
		if err == nil {
			err = a.checkOverlap()
		}
		if err == nil {
			gitRemark = a.openRepository()
			err = t.layOut(a, o.Gateway, program)
		}
		return t.describe(), err
	})
	if err != nil {
		return 0, err
	}
	defer record.Close()

	hidden, open := a.partition()
	o.announce(a, open, t.describe().ReadOnly)
	t.pin()
	restricted := t.restricted()
	if len(restricted) > 0 {
		o.Remark("Its folders hold protected paths, so it cannot start a sandbox of its own inside this one.")
	}
	if gitRemark != "" {
		o.Remark(gitRemark)
	}
	if firstStart {
		o.Remark(`Your browser cannot call back into the sandbox. Sign in with a code, as in "codex login --device-auth", or pass an API key with --env.`)
	}
	files := slices.DeleteFunc(etcFiles(o.Gateway, a.work), func(f madeFile) bool { return t.over(f.path).kind != scratch })
	args := slices.Concat(isolation, t.args(files), []string{"--chdir", a.work, "--", o.Gateway.Binary, InsideCommand, "--home", string(dir)})
	return launch(exec.Command(bwrap, args...), files, signals, o.Proxy, job{
		Gateway: o.Gateway, Program: program, Args: o.Command, Env: env, Terminals: terminals(), Ports: o.Ports,
		Restricted: restricted, NoUserNamespaces: len(restricted) > 0, Outside: snapshotOutside(append(hidden, filepath.Dir(dir.Socket()))),
	})
}

// announce tells the operator what the agent gets.
func (o Options) announce(a access, open []guarded, readOnly []string) {
	for _, g := range open {
		o.Remark(fmt.Sprintf("warning: --allow lets the agent into %s %s", g.what, g.Real))
	}
	writable := slices.DeleteFunc(a.writable(), func(path string) bool { return slices.Contains(readOnly, path) })
	slices.Sort(writable)
	o.Remark(fmt.Sprintf("Confining %s as %q. It can write in %s.", o.Command[0], o.Gateway.Agent,
		cmp.Or(strings.Join(slices.Compact(writable), ", "), "its private home")))
	if len(readOnly) > 0 {
		o.Remark(fmt.Sprintf("Read-only, because trials or the console use them: %s.", strings.Join(readOnly, ", ")))
	}
}

// prepare checks the machine, makes the home's folders that are mounted, and returns bubblewrap's path.
func (o Options) prepare(a access) (string, error) {
	dir, agent := o.Gateway.Home, o.Gateway.Agent
	bwrap, err := findBubblewrap(dir)
	if err != nil {
		return "", err
	}
	if tree.Trace(bwrap).Touches(a.writable()) {
		return "", fmt.Errorf("the agent could replace %s, which runs outside the sandbox; start in another folder", bwrap)
	}
	if err := probe(bwrap, o.Gateway); err != nil {
		return "", err
	}
	for _, folder := range []string{dir.Confined(agent), filepath.Dir(dir.Socket()), filepath.Dir(dir.AgentKey(agent))} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return "", err
		}
		if l, ok := tree.Trace(folder).LinkIn([]string{tree.Trace(string(dir)).Real}); ok {
			return "", fmt.Errorf("%s is a link, and must be a folder; remove it", l.Path)
		}
	}
	return bwrap, nil
}
