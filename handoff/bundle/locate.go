package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
)

// The names under which a folder's description is found without being named. A manifest comes first.
var (
	ManifestNames = []string{"manifest.yml", "manifest.yaml"}
	SweepNames    = []string{"sweep.yaml", "sweep.yml"}
)

// ErrNoManifest means that a source's folder has no file with one of ManifestNames or SweepNames.
var ErrNoManifest = errors.New("there is no manifest.yml or sweep.yaml")

// IsDescription reports whether a file's name is that of a manifest or a sweep file, and not of a program.
func IsDescription(name string) bool {
	return slices.Contains([]string{".yml", ".yaml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// Root is what a source takes its files from: the source itself or, if that names a description, its folder.
func Root(source string) string {
	if IsDescription(source) && !isFolder(source) {
		return filepath.Dir(source)
	}
	return source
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
	folder, err = resolve(folder)
	return folder, name, err
}

// resolve makes a path absolute and free of links.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		var err error
		if path, err = filepath.Abs(path); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(path)
}

// usualDescription is the file that describes the folder when none is named.
func (s *Source) usualDescription() (string, error) {
	for _, names := range [][]string{ManifestNames, SweepNames} {
		switch found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.has(name) }); len(found) {
		case 1:
			return found[0], nil
		case 2:
			return "", fmt.Errorf("%s has both %s and %s; remove one", s.root.Name(), found[0], found[1])
		}
	}
	return "", fmt.Errorf("%w in %s", ErrNoManifest, s.root.Name())
}

// readDescription reads the file that name is, or else the folder's usual one.
// Naming the usual one gives the same source as naming its folder.
func (s *Source) readDescription(name string) error {
	file, err := s.usualDescription()
	if name == file {
		s.Path = s.root.Name()
	}
	if IsDescription(name) {
		file, err = name, nil
	}
	if err != nil {
		return err
	}
	s.ManifestPath = filepath.Join(s.root.Name(), file)
	var text io.Reader = bytes.NewReader(s.edit.Content)
	if !s.edited(file) {
		f, _, err := s.openRegular(file)
		if err != nil {
			return fmt.Errorf("reading %s: %w", s.ManifestPath, err)
		}
		defer f.Close()
		text = f
	}
	if s.Manifest, err = experiment.Read(s.ManifestPath, text); err != nil {
		return err
	}
	if i := slices.IndexFunc(SweepNames, s.has); i >= 0 && name == "" && file != SweepNames[i] {
		s.Manifest.Warnings = append(s.Manifest.Warnings, experiment.Fault{Message: file + " is used; to use " + SweepNames[i] + ", give its path"})
	}
	return nil
}

// Name is the file's name for the experiment, or else the folder's.
func (s *Source) Name() string {
	if s.Manifest.Name != experiment.Untitled {
		return s.Manifest.Name
	}
	folder, _ := filepath.Abs(s.folder())
	name, file := filepath.Base(folder), filepath.Base(s.ManifestPath)
	if !slices.Contains(ManifestNames, file) && !slices.Contains(SweepNames, file) {
		name += " " + strings.TrimSuffix(file, filepath.Ext(file))
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}
