package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/manifest"
)

const (
	configFolder = "configFiles"
	// maxMembers bounds the files of a bundle, and those that one trial adds to the archive.
	maxMembers = 100_000
)

// workspace is a run's plaintext folder:
//
//	bundle/           the program and its files, which no trial may write
//	run/configFiles/  N.ini, while trial N runs
//	run/trialN/       its working folder: see mirror
//	run/NAME          a link to bundle/NAME, since on GLADOS the bundle is at ../
//	N.out, N.err      its stdout and stderr
type workspace struct {
	dir         string
	manifest    *manifest.Manifest
	interpreter interpreter
	limits      sandbox.Limits
	network     bool
	readable    []string
	mirror      mirror
}

func (w *workspace) bundle() string  { return filepath.Join(w.dir, "bundle") }
func (w *workspace) trials() string  { return filepath.Join(w.dir, "run") }
func (w *workspace) program() string { return filepath.Join(w.bundle(), w.manifest.Executable) }

func (e *Engine) newWorkspace(row experiment, m *manifest.Manifest) (*workspace, error) {
	var access Access
	if e.config.Access != nil {
		access = e.config.Access(row.ID)
	}
	// The run pauses while a confined agent can change what its trials read.
	if err := e.config.Home.ProtectCode(slices.Concat(row.Interpreter.Read, access.Data)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(row.Interpreter.Path); err != nil && row.Interpreter.Path != "" {
		return nil, fmt.Errorf("the interpreter that the run began with has gone: %w", err)
	}
	readable, err := sandbox.Readable(string(e.config.Home), slices.Concat(row.Interpreter.Read, access.Data)...)
	if err = errors.Join(err, os.MkdirAll(e.config.Home.Work(), 0o700)); err != nil {
		return nil, err
	}
	// The name is short, because a trial's Unix sockets must fit in about 100 bytes.
	dir, err := os.MkdirTemp(e.config.Home.Work(), "")
	if err != nil {
		return nil, err
	}
	w := &workspace{dir: dir, manifest: m, interpreter: row.Interpreter, limits: e.config.Limits, network: access.Network}
	w.readable = slices.Concat(readable, []string{w.bundle()})
	if err = e.unpack(row.FileID, w); err == nil {
		err = w.arrange()
	}
	if err != nil {
		return nil, errors.Join(err, wipe(dir))
	}
	return w, nil
}

// arrange lays out the folder that holds the trials.
func (w *workspace) arrange() error {
	if info, err := os.Stat(w.program()); err != nil || info.IsDir() || !filepath.IsLocal(w.manifest.Executable) {
		return fault{fmt.Errorf("the zip has no program named %q", w.manifest.Executable)}
	}
	if err := os.MkdirAll(filepath.Join(w.trials(), configFolder), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(w.bundle())
	ours := regexp.MustCompile(`^(trial\d+|` + configFolder + `)$`)
	for _, e := range entries {
		if err == nil && !ours.MatchString(e.Name()) {
			err = os.Symlink(filepath.Join(w.bundle(), e.Name()), filepath.Join(w.trials(), e.Name()))
		}
	}
	if err == nil {
		w.mirror, err = planMirror(w.bundle(), w.manifest)
	}
	return err
}

// wipe removes a folder, whatever permissions a trial has left in it.
func wipe(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error {
		if e != nil && e.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err, failed := errors.AsType[*fs.PathError](os.RemoveAll(dir)); failed {
		return fmt.Errorf("wiping %s: %w", dir, err.Err) // a trial chose the rest of the path
	}
	return nil
}
