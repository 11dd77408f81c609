package engine

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"glados-agent/internal/manifest"
	"glados-agent/internal/sandbox"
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

// unpack's errors are faults, unless the machine is to blame.
func (e *Engine) unpack(fileID string, w *workspace) error {
	blob, err := e.programs.Open(fileID)
	if err == nil {
		defer blob.Close()
		err = unzip(blob.SectionReader, w.bundle(), w.limits.Disk)
	}
	passing := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}
	if err == nil || slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) }) {
		return err
	}
	return fault{fmt.Errorf("unpacking the program: %w", err)}
}

func unzip(src *io.SectionReader, dir string, room int64) error {
	archive, err := zip.NewReader(src, src.Size())
	if err != nil {
		return err
	}
	if len(archive.File) > maxMembers {
		return fmt.Errorf("it has more than %d files", maxMembers)
	}
	for _, member := range archive.File {
		// The reader holds each member to the size that it declares.
		if member.UncompressedSize64 > uint64(room) {
			return errors.New("it is larger than a trial's limit on disk")
		}
		room -= int64(member.UncompressedSize64)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, member := range archive.File {
		if err := extract(member, dir); err != nil {
			return err
		}
	}
	return nil
}

// extract makes no links, so a local name cannot lead out of dir.
func extract(member *zip.File, dir string) error {
	target := filepath.Join(dir, member.Name)
	switch {
	case !filepath.IsLocal(member.Name):
		return fmt.Errorf("%q leads out of the zip", member.Name)
	case member.Mode().IsDir():
		return os.MkdirAll(target, 0o700)
	case !member.Mode().IsRegular():
		return fmt.Errorf("%q is not an ordinary file", member.Name)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// While a forked child shares a file that is open for writing, nobody can execute it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	// Zips often lose the executable bit, so every file gets it.
	f, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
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
