package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
	"glados-agent/keys/mask"
)

const (
	configFolder = "configFiles"
	// maxMembers bounds the files of a bundle, and those that one trial adds to the archive.
	maxMembers = 100_000
)

// Job is all that a machine needs to run an experiment's trials.
type Job struct {
	Experiment *experiment.Experiment
	Zip        *io.SectionReader // the bundle
	Access     Access
}

// workspace is a job's plaintext folder:
//
//	bundle/                  the program, its files and the links to what is read in place; no trial may write it
//	python/                  the import hook and the commands, if they are needed: see liveSource and installCommands
//	N.dir/                   while trial N runs; it sees the bundle here too, since on GLADOS that is at ../
//	N.dir/configFiles/N.ini  its config
//	N.dir/trialN/            its working folder, which starts as a private copy of the bundle
//	N.out, N.err             its stdout and stderr, masked
//	N.work/                  the kernel's, if that copy is an overlay
//
// The trials' entries lie some folders deeper if a link needs the room above them.
type workspace struct {
	dir         string
	lock        *os.File // on dir
	trials      string   // the folder of the trials' entries
	manifest    *experiment.Experiment
	access      Access
	masks       mask.Secrets
	interpreter interpreter
	limits      sandbox.Limits
	readable    []string
	links       links
	source      liveSource
	files       int // in the bundle
	clearing    errgroup.Group
}

func (w *workspace) isSweep() bool   { return w.manifest.Kind == experiment.SweepFile }
func (w *workspace) bundle() string  { return filepath.Join(w.dir, "bundle") }
func (w *workspace) hookDir() string { return filepath.Join(w.dir, "python") }

// openJob gathers what a stored experiment's trials need. The caller closes the bundle.
func (e *Engine) openJob(row experimentRow, m *experiment.Experiment) (_ Job, found interpreter, bundle io.Closer, err error) {
	access, err := e.access(row.ID)
	if err != nil {
		return Job{}, found, nil, err
	}
	if found = row.Interpreter; found.Path == "" {
		found, err = e.findInterpreter(e.ctx, row, access)
	} else if _, gone := os.Stat(found.Path); gone != nil {
		err = fmt.Errorf("the interpreter that the run began with has gone: %w", gone)
	}
	if err == nil {
		// The run pauses while a confined agent can change what its trials read.
		err = e.config.Home.ProtectCode(slices.Concat(found.Read, found.libraryFolders(access), access.folders()))
	}
	if err != nil {
		return Job{}, found, nil, err
	}
	blob, err := e.programs.Open(row.FileID)
	if err != nil {
		return Job{}, found, nil, unpackError(err)
	}
	return Job{m, blob.SectionReader, access}, found, blob, nil
}

func (e *Engine) access(id string) (Access, error) {
	if e.config.Access == nil {
		return Access{}, nil
	}
	return e.config.Access(id)
}

// openWorkspace unpacks a job under dir. That is the operator's home, or else a batch job's
// scratch folder; trials see nothing of either. The caller closes the workspace.
func openWorkspace(dir, operators home.Dir, job Job, i interpreter, limits sandbox.Limits) (_ *workspace, err error) {
	homeDir := string(dir)
	defer func() { err = explainDiskFull(err, homeDir) }()
	if err := cmp.Or(requireSpace(homeDir), os.MkdirAll(dir.Work(), 0o700)); err != nil {
		return nil, err
	}
	limits.Memory = max(limits.Memory, demandOf(job.Experiment).memory)
	w := &workspace{manifest: job.Experiment, access: job.Access, masks: job.Access.masks(), interpreter: i, limits: limits}
	w.source = findLiveSource(i, job.Access.Source, dir.Work())
	w.links = planLinks(job.Access, i, []string{realPath(homeDir), realPath(string(operators))}, w.trialHome())
	// A Python that bypasses both the hook and the alias is to fail, and not import the live source.
	installed := slices.DeleteFunc(slices.Clone(i.Read), w.source.holds)
	if w.readable, err = sandbox.Readable(homeDir, slices.Concat(installed, loader.Libraries(i.libraryFolders(job.Access)), job.Access.folders())...); err != nil {
		return nil, err
	}
	if dir != operators {
		if w.readable, err = sandbox.Readable(string(operators), w.readable...); err != nil {
			return nil, err
		}
	}
	if w.dir, err = os.MkdirTemp(dir.Work(), ""); err != nil {
		return nil, err
	}
	if w.lock, err = lockFolder(w.dir); err != nil {
		return nil, err
	}
	w.readable = append(w.readable, w.hookDir())
	w.clearing.SetLimit(maxClearing)
	w.files, err = unzip(job.Zip, w.bundle(), limits.Disk)
	if err = unpackError(err); err == nil {
		err = w.prepare()
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// trialHome is a trial's HOME, relative to its folder.
func (w *workspace) trialHome() string {
	if w.isSweep() {
		return ".home"
	}
	return "."
}

func (w *workspace) needsProgram() bool { return !w.isSweep() || w.manifest.NeedsProgram() }

// prepare checks the unpacked bundle, and makes it ready for trials.
func (w *workspace) prepare() error {
	program := w.manifest.Executable
	if info, err := os.Stat(filepath.Join(w.bundle(), program)); w.needsProgram() && (err != nil || info.IsDir() || !filepath.IsLocal(program)) {
		return fault{fmt.Errorf("the zip has no program named %q", program)}
	}
	return errors.Join(
		w.retireOutput(w.manifest.TrialResult), w.retireOutput(w.manifest.TrialExtraFile),
		os.MkdirAll(filepath.Join(w.bundle(), w.trialHome()), 0o700),
		w.source.install(w.hookDir()), w.interpreter.installCommands(w.hookDir()), w.link(),
	)
}

// link makes the links that all trials share: those in the bundle, and those above a trial's own parent.
func (w *workspace) link() (err error) {
	w.trials = w.dir
	for level := w.links.depth(); level > 1 && err == nil; level-- {
		w.trials = filepath.Join(w.trials, "_")
		if err = os.Mkdir(w.trials, 0o700); err == nil {
			_, err = makeLinks(w.trials, strings.Repeat(up, level), w.links.outside)
		}
	}
	if !w.isSweep() { // on GLADOS, the bundle's own entries are at ../
		w.links.outside = slices.DeleteFunc(w.links.outside, func(l sandbox.Link) bool {
			return tree.Exists(filepath.Join(w.bundle(), strings.TrimPrefix(l.Path, up)))
		})
	}
	if err == nil {
		w.links.inside, err = makeLinks(w.bundle(), "", w.links.inside)
	}
	return err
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

// inherited reports whether a trial's file came with the bundle or a folder in place, and is unchanged.
func (w *workspace) inherited(name string, info fs.FileInfo) bool {
	if info.Mode()&fs.ModeSymlink != 0 && w.links.isOurs(name, info) {
		return true
	}
	original, err := os.Lstat(filepath.Join(w.bundle(), name))
	return err == nil && !info.IsDir() && info.ModTime().Equal(original.ModTime())
}
