package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
)

const (
	configFolder = "configFiles"
	// maxMembers bounds the files of a bundle, and those that one trial adds to the archive.
	maxMembers = 100_000
)

// workspace is a run's plaintext folder:
//
//	bundle/              the program and its files, which no trial may write
//	python/              the import hook, if it is needed: see liveSource
//	N/                   while trial N runs; it sees the bundle here too, since on GLADOS that is at ../
//	N/configFiles/N.ini  its config
//	N/trialN/            its working folder, which starts as a private copy of the bundle
//	N.out, N.err         its stdout and stderr
//	N.work/              the kernel's, if that copy is an overlay
type workspace struct {
	dir         string
	manifest    *experiment.Experiment
	interpreter interpreter
	limits      sandbox.Limits
	network     bool
	readable    []string
	source      liveSource
}

func (w *workspace) bundle() string  { return filepath.Join(w.dir, "bundle") }
func (w *workspace) hookDir() string { return filepath.Join(w.dir, "python") }

func (e *Engine) newWorkspace(row experimentRow, m *experiment.Experiment) (_ *workspace, err error) {
	homeDir, workDir := string(e.config.Home), e.config.Home.Work()
	defer func() { err = explainDiskFull(err, homeDir) }()
	var access Access
	if e.config.Access != nil {
		if access, err = e.config.Access(row.ID); err != nil {
			return nil, err
		}
	}
	// The run pauses while a confined agent can change what its trials read.
	if err := e.config.Home.ProtectCode(slices.Concat(row.Interpreter.Read, access.Data)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(row.Interpreter.Path); err != nil && row.Interpreter.Path != "" {
		return nil, fmt.Errorf("the interpreter that the run began with has gone: %w", err)
	}
	if err := cmp.Or(requireSpace(homeDir), os.MkdirAll(workDir, 0o700)); err != nil {
		return nil, err
	}
	w := &workspace{manifest: m, interpreter: row.Interpreter, limits: e.config.Limits, network: access.Network}
	w.source = findLiveSource(row.Interpreter, access.Source, workDir)
	// A Python that bypasses the hook is to fail, and not import the live source.
	installed := slices.DeleteFunc(slices.Clone(row.Interpreter.Read), w.source.holds)
	if w.readable, err = sandbox.Readable(homeDir, slices.Concat(installed, access.Data)...); err != nil {
		return nil, err
	}
	if w.dir, err = os.MkdirTemp(workDir, ""); err != nil {
		return nil, err
	}
	w.readable = append(w.readable, w.hookDir())
	if err = e.unpack(row.FileID, w); err == nil {
		err = w.prepare()
	}
	if err != nil {
		return nil, errors.Join(err, wipe(w.dir))
	}
	return w, nil
}

// prepare checks the unpacked bundle, and makes it ready for trials.
func (w *workspace) prepare() error {
	program := w.manifest.Executable
	if info, err := os.Stat(filepath.Join(w.bundle(), program)); err != nil || info.IsDir() || !filepath.IsLocal(program) {
		return fault{fmt.Errorf("the zip has no program named %q", program)}
	}
	return errors.Join(w.retireOutput(w.manifest.TrialResult), w.retireOutput(w.manifest.TrialExtraFile), w.source.install(w.hookDir()))
}

// retireOutput keeps an output that was left in the bundle from passing for a trial's. A file is removed.
// A folder may hold inputs too, so its files stay, with a time that no new file has: see inherited.
func (w *workspace) retireOutput(name string) error {
	output := filepath.Join(w.bundle(), name)
	if _, missing := os.Lstat(output); missing != nil || !filepath.IsLocal(name) {
		return nil //nolint:nilerr // the bundle has no such output
	}
	return filepath.WalkDir(output, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || e.IsDir():
			return err
		case path == output && path != filepath.Join(w.bundle(), w.manifest.Executable):
			return os.Remove(path)
		default:
			return os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute))
		}
	})
}

// inherited reports whether a trial's file is the bundle's, unchanged.
func (w *workspace) inherited(name string, info fs.FileInfo) bool {
	original, err := os.Lstat(filepath.Join(w.bundle(), name))
	return err == nil && !info.IsDir() && info.ModTime().Equal(original.ModTime())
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
