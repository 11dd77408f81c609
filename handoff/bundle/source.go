// Package bundle freezes an experiment's source into one reproducible, sealed
// zip, which agents name by id, and notices when the source changes.
package bundle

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
	"syscall"

	"github.com/dustin/go-humanize"

	"glados-agent/internal/experiment"
)

// MaxSize bounds a bundle, packed and unpacked. It is GLADOS's limit for an upload.
const MaxSize = 200 << 20

// ManifestNames are the names that a manifest may have beside its program.
var ManifestNames = []string{"manifest.yml", "manifest.yaml"}

// ErrNoManifest means that a source's folder has no file with one of ManifestNames.
var ErrNoManifest = errors.New("there is no manifest.yml")

// File is one file of a bundle.
type File struct {
	Path string `json:"path"` // slash-separated
	Size int64  `json:"size"`
}

// Source is an experiment as it lies on disk.
type Source struct {
	Path         string                 // absolute: a folder, a program or a zip
	ManifestPath string                 // absolute
	Manifest     *experiment.Experiment // with Executable resolved
	Files        []File
	Size         int64    // of Files together
	LeftOut      []string // each "path (reason)"
	Notes        []string // what to know before running it on stock GLADOS

	listing
}

// Inspect reads the manifest and lists the files that staging would take. The
// path is a folder with a manifest, or a program or zip with one beside it.
func Inspect(path string) (*Source, error) {
	s := &Source{}
	defer s.close()
	if err := s.open(path); err != nil {
		return nil, err
	}
	return s, nil
}

// open fills in s, whose members can then be read until close. Call close after an error too.
func (s *Source) open(path string) error {
	folder, name, err := locate(path)
	if err != nil {
		return err
	}
	s.Path = filepath.Join(folder, name)
	if s.root, err = os.OpenRoot(folder); err != nil {
		return err
	}
	if name == "" && s.has(vaultName) {
		return fmt.Errorf("%s is a glados-agent home; keep the experiment in a folder of its own", folder)
	}
	if err := errors.Join(s.readManifest(), s.loadIgnores()); err != nil {
		return err
	}
	switch {
	case name == "":
		err = s.listFolder()
	case strings.EqualFold(filepath.Ext(name), ".zip"):
		err = s.listZip(name)
	default:
		s.Manifest.Executable, err = name, s.listProgram(name)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.Path, err)
	}
	if err := s.total(); err != nil {
		return err
	}
	return s.resolveProgram()
}

// locate splits a path into a folder without links and a file's name, which is empty for a whole folder.
func locate(path string) (folder, name string, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	} else if err != nil {
		return "", "", err
	}
	if folder = path; !info.IsDir() {
		folder, name = filepath.Dir(path), filepath.Base(path)
	}
	if slices.Contains(ManifestNames, name) {
		name = ""
	}
	folder, err = resolve(folder)
	return folder, name, err
}

// resolve makes a path absolute and free of links.
func resolve(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

func (s *Source) readManifest() error {
	names := slices.DeleteFunc(slices.Clone(ManifestNames), func(name string) bool { return !s.has(name) })
	if len(names) == 0 {
		return fmt.Errorf("%w in %s", ErrNoManifest, s.root.Name())
	}
	if len(names) > 1 {
		return fmt.Errorf("%s has both manifest.yml and manifest.yaml; remove one", s.root.Name())
	}
	s.ManifestPath = filepath.Join(s.root.Name(), names[0])
	f, _, err := s.openRegular(names[0])
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.ManifestPath, err)
	}
	defer f.Close()
	s.Manifest, err = experiment.Read(s.ManifestPath, f)
	return err
}

// openRegular opens a file inside the root, without waiting on a pipe.
func (l *listing) openRegular(name string) (*os.File, fs.FileInfo, error) {
	f, err := l.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// total sorts the members, sums them up and holds them to MaxSize.
func (s *Source) total() error {
	slices.SortFunc(s.members, func(a, b member) int { return strings.Compare(a.Path, b.Path) })
	for _, m := range s.members {
		s.Files, s.Size = append(s.Files, m.File), s.Size+m.Size
	}
	if s.LeftOut = s.leftOut; s.unlisted > 0 {
		s.LeftOut = append(s.LeftOut, fmt.Sprintf("and %d more", s.unlisted))
	}
	if s.Size > MaxSize {
		return s.tooLarge(s.Size)
	}
	return nil
}

func (s *Source) tooLarge(size int64) error {
	largest := slices.SortedStableFunc(slices.Values(s.Files), func(a, b File) int { return cmp.Compare(b.Size, a.Size) })
	var list strings.Builder
	for _, f := range largest[:min(len(largest), 5)] {
		fmt.Fprintf(&list, "\n  %9s  %s", humanize.IBytes(uint64(f.Size)), f.Path)
	}
	return fmt.Errorf("%s holds %s, and the limit is %s. Its largest files:%s\nname what the trials do not need in %s, "+
		"or keep data elsewhere and stage with --data", s.Path, humanize.IBytes(uint64(size)), humanize.IBytes(MaxSize), list.String(), ignoreName)
}

// headSize is how much of a file is read to tell what it is.
const headSize = 512

func (m member) head() (string, error) {
	r, err := m.open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	head, err := io.ReadAll(io.LimitReader(r, headSize))
	return string(head), err
}
