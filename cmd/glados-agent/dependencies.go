package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"glados-agent/internal/engine"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// protectFromAgents records what this console will run or read, so that confine
// keeps it from agents. It fails if an agent that is already running can change any of it.
func (a *app) protectFromAgents(o consoleOptions, joining bool) error {
	policy, secrets := filePath(a.path(o.policyFile)), filePath(a.path(a.passphraseFile))
	if joining {
		if o.stage != nil {
			if err := a.adoptPATH(); err != nil {
				return err
			}
		}
		return a.protectAlso(policy, secrets)
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	code := slices.Concat(searchPaths(), []string{binary}, policy)
	// PATH is checked before any program is run from it.
	if err := a.home.CheckSandboxes(home.Protected{Code: code}); err != nil {
		return err
	}
	if code, err = a.runtimePaths(code); err != nil {
		return err
	}
	return a.home.ProtectConsole(code, secrets)
}

// adoptPATH gives the broker the PATH of a console that joins it, so that what that stages runs in its virtual environment.
func (a *app) adoptPATH() error {
	old, path := os.Getenv("PATH"), a.session.Getenv("PATH")
	if path == old {
		return nil
	}
	if err := a.protectSessionPATH(); err != nil {
		return err
	}
	if err := os.Setenv("PATH", path); err != nil {
		return err
	}
	code, err := a.runtimePaths(nil)
	if err == nil {
		err = a.home.ProtectCode(code)
	}
	if err != nil {
		return errors.Join(err, os.Setenv("PATH", old))
	}
	return nil
}

// protectSessionPATH keeps the folders on the operator's PATH from agents. It fails if one that is running can change them.
func (a *app) protectSessionPATH() error {
	return a.home.ProtectCode(searchPathsOf(a.session.Getenv("PATH")))
}

// protectAlso adds a joining console's files to what the broker has recorded.
func (a *app) protectAlso(code, secrets []string) error {
	old, err := a.home.Protected()
	if err != nil {
		return hint(err, `run "glados-agent stop"; the next broker writes it anew`)
	}
	isNew := func(paths, among []string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(among, path) })
	}
	if !isNew(code, old.Code) && !isNew(secrets, old.Secrets) {
		return nil
	}
	return a.home.ProtectConsole(slices.Concat(old.Code, code), slices.Concat(old.Secrets, secrets))
}

// runtimePaths adds the interpreters on PATH, and their packages, to paths.
func (a *app) runtimePaths(paths []string) ([]string, error) {
	if err := os.MkdirAll(string(a.home), 0o700); err != nil {
		return nil, err
	}
	found, _ := engine.RuntimePaths(a.ctx, a.home) // an interpreter that does not run starts no trial
	// Python lists the user's own packages only once their folder exists.
	if base := cmp.Or(os.Getenv("PYTHONUSERBASE"), filepath.Join(os.Getenv("HOME"), ".local")); filepath.IsAbs(base) {
		found = append(found, filepath.Join(base, "lib"))
	}
	return append(paths, found...), a.ctx.Err()
}

// searchPaths lists the folders on PATH, and the links in them, which may lead anywhere.
// A relative entry is left out, since no program is ever run from one.
func searchPaths() []string { return searchPathsOf(os.Getenv("PATH")) }

func searchPathsOf(path string) (paths []string) {
	listed := map[string]bool{}
	for _, folder := range filepath.SplitList(path) {
		if !filepath.IsAbs(folder) {
			continue
		}
		paths = append(paths, folder)
		folder = tree.Trace(folder).Real
		if listed[folder] {
			continue
		}
		listed[folder] = true
		entries, _ := os.ReadDir(folder) // it need not exist
		for _, e := range entries {
			if e.Type() == fs.ModeSymlink {
				paths = append(paths, filepath.Join(folder, e.Name()))
			}
		}
	}
	return paths
}

// filePath is the absolute path of a flag's file; nothing for no file, or for a stream such as /dev/stdin.
func filePath(name string) []string {
	path, err := filepath.Abs(name)
	if name == "" || err != nil || tree.WithinAny(path, []string{"/dev/stdin", "/dev/fd", "/proc"}) {
		return nil
	}
	return []string{path}
}
