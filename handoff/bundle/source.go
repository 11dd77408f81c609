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

// File is one file of a bundle.
type File struct {
	Path string `json:"path"` // slash-separated
	Size int64  `json:"size"`
}

// Source is an experiment as it lies on disk.
type Source struct {
	Path         string                 // absolute: a folder, a program, a zip, or a description that is not its folder's usual one
	ManifestPath string                 // absolute
	Manifest     *experiment.Experiment // with Executable resolved
	Files        []File
	InPlace      []InPlace
	Size         int64    // of Files together
	LeftOut      []string // each "path (reason)"
	Notes        []string // what to know before running it on stock GLADOS

	listing
}

// Inspect reads the manifest or sweep file, and lists the files that staging would take.
// The path is that file, its folder, or a program or zip beside it.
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
	whole := name == "" || IsDescription(name)
	if whole && s.has(vaultName) {
		return fmt.Errorf("%s is a glados-agent home; keep the experiment in a folder of its own", folder)
	}
	s.rules, err = LoadRules(s.root)
	if err := errors.Join(s.readDescription(name), err); err != nil {
		return err
	}
	switch {
	case whole:
		err = s.listProject()
	case IsZip(name):
		err = s.listZip(name)
	default:
		s.Manifest.SetProgram(name)
		err = s.listProgram(name)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.Path, err)
	}
	if err := s.total(); err != nil {
		return err
	}
	return s.resolveProgram()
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
	s.InPlace = s.inPlace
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
		"or move data into a folder of its own, which is then read in place", s.Path, humanize.IBytes(uint64(size)), humanize.IBytes(MaxSize), list.String(), ignoreName)
}

// headSize is how much of a file is read to tell what it is.
const headSize = 512

func (m member) head() (string, error) {
	r, err := m.open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	head := make([]byte, min(m.Size, headSize))
	n, err := io.ReadFull(r, head)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // it has shrunk, which packing reports
	}
	return string(head[:n]), err
}
