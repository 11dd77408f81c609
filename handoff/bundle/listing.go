package bundle

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxEntries bounds a bundle's files and folders, not counting what is inside one that is left out.
const MaxEntries = 20_000

const maxLeftOut = 200 // that are listed by name

var errTooMany = fmt.Errorf("it holds more than %d files and folders; name what the trials do not need in %s", MaxEntries, ignoreName)

// member is a file that goes into the zip.
type member struct {
	File
	executable bool
	open       func() (io.ReadCloser, error)
}

// listing gathers the members of a source. Every file is opened through root, so no link leads out of it.
type listing struct {
	root     *os.Root
	archive  *os.File // of a source that is a zip
	rules    Rules
	edit     Edit // taken as if it had been written
	members  []member
	folders  []string // absolute; those below the root that were read
	empty    []string // the folders with nothing in them, which the zip must name
	leftOut  []string
	unlisted int
	inPlace  []InPlace

	// These decide which folders stay in place.
	bulk    bulk
	data    []string // those that the sweep file names
	program string
}

func (l *listing) close() {
	if l.archive != nil {
		_ = l.archive.Close()
	}
	if l.root != nil {
		_ = l.root.Close()
	}
}

func (l *listing) has(name string) bool {
	if l.edited(name) {
		return !l.edit.Delete
	}
	_, err := l.root.Lstat(name)
	return err == nil
}

func (l *listing) leaveOut(name, reason string) {
	if len(l.leftOut) == maxLeftOut {
		l.unlisted++
		return
	}
	l.leftOut = append(l.leftOut, fmt.Sprintf("%s (%s)", name, reason))
}

// portable reports whether every system unpacks a name as it is.
func portable(name string) bool {
	return filepath.IsLocal(name) && utf8.ValidString(name) && !strings.Contains(name, `\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// add takes a member unless its content is a private key.
func (l *listing) add(m member) error {
	key, err := IsPrivateKey(m.Size, m.open)
	if key {
		l.leaveOut(m.Path, reasonSecret)
	} else if err == nil {
		l.members = append(l.members, m)
	}
	return err
}

func (l *listing) addFile(name string, listed fs.FileInfo) error {
	if l.edited(name) {
		return l.addEdited(name, listed.Mode()&0o100 != 0)
	}
	return l.add(member{File{name, listed.Size()}, listed.Mode()&0o100 != 0, func() (io.ReadCloser, error) {
		f, info, err := l.openRegular(name)
		if err != nil {
			return nil, err
		}
		// A link put in the file's place could lead to something that was left out.
		if !os.SameFile(info, listed) {
			_ = f.Close()
			return nil, changedError(name)
		}
		return f, nil
	}})
}

func changedError(name string) error {
	return fmt.Errorf("%s changed while it was being read; try again", name)
}

func (l *listing) listProgram(name string) error {
	info, err := l.root.Lstat(name)
	switch reason := l.rules.Exclusion(name, false, l.has); {
	case err != nil:
		return err
	case reason != "":
		l.leaveOut(name, reason)
		return nil
	case !info.Mode().IsRegular():
		return errors.New("it is a link or a special file; give the program itself")
	}
	return l.addFile(name, info)
}

func (l *listing) listFolder() error {
	var links []string
	var folders []string
	entries := 0
	err := fs.WalkDir(l.root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		switch reason := l.rules.Exclusion(name, d.IsDir(), l.has); {
		case reason != "" && d.IsDir():
			l.leaveOut(name+"/", reason)
			return fs.SkipDir
		case reason != "":
			l.leaveOut(name, reason)
			return nil
		}
		switch entries++; {
		case entries > MaxEntries:
			return errTooMany
		case d.IsDir() && l.staysInPlace(name):
			l.inPlace = append(l.inPlace, InPlace{name, filepath.Join(l.root.Name(), name)})
			return fs.SkipDir
		case d.IsDir():
			l.folders = append(l.folders, filepath.Join(l.root.Name(), name))
			folders = append(folders, name)
		case d.Type()&fs.ModeSymlink != 0:
			links = append(links, name)
		case !d.Type().IsRegular():
			l.leaveOut(name, reasonSpecial)
		default:
			info, err := l.root.Lstat(name)
			if err != nil {
				return err
			}
			return l.addFile(name, info)
		}
		return nil
	})
	if err == nil {
		err = l.addCreated(folders)
	}
	if l.addLinks(links); err == nil && len(l.members) > MaxEntries {
		err = errTooMany
	}
	l.keepEmpty(folders)
	return err
}

// keepEmpty notes those of the folders that no other entry of the zip implies.
func (l *listing) keepEmpty(folders []string) {
	taken := map[string]bool{".": true}
	takeParents := func(name string) {
		for parent := path.Dir(name); !taken[parent]; parent = path.Dir(parent) {
			taken[parent] = true
		}
	}
	for _, m := range l.members {
		takeParents(m.Path)
		taken[m.Path] = true
	}
	for _, name := range folders {
		takeParents(name)
	}
	l.empty = slices.DeleteFunc(folders, func(name string) bool { return taken[name] })
	slices.Sort(l.empty)
	l.empty = slices.Compact(l.empty)
}

// addLinks takes a link as a copy of its target, if that is itself a member, or else as a folder.
func (l *listing) addLinks(links []string) {
	if len(links) == 0 {
		return
	}
	targets := make(map[string]member, len(l.members))
	for _, m := range l.members {
		targets[filepath.Join(l.root.Name(), m.Path)] = m
	}
	files := l.members
	for _, name := range links {
		target, _ := filepath.EvalSymlinks(filepath.Join(l.root.Name(), name))
		if m, ok := targets[target]; ok {
			m.Path = name
			l.members = append(l.members, m)
		} else if !isFolder(target) || !l.addFolderLink(name, target, files) {
			l.leaveOut(name, "a link, and not to a file of this bundle")
		}
	}
}

func (l *listing) listZip(zipName string) error {
	f, info, err := l.openRegular(zipName)
	if err != nil {
		return err
	}
	if l.archive = f; info.Size() > 2*MaxSize {
		return fmt.Errorf("the zip is far larger than the limit of %d MiB", MaxSize>>20)
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}

	has := func(name string) bool { _, err := fs.Stat(archive, name); return err == nil }
	seen := map[string]bool{}
	edited, isEdited := strings.CutPrefix(l.edit.Path, filepath.Join(l.root.Name(), zipName)+"/")
	executable := false
	var folders []string
	for _, file := range archive.File {
		name := MemberName(file)
		if file.Mode().IsDir() || strings.HasSuffix(file.Name, `\`) {
			if l.zippedExclusion(name, true, has) == "" {
				folders = append(folders, name)
			}
			if len(folders) > MaxEntries {
				return errTooMany
			}
			continue
		}
		if isEdited && name == edited {
			executable = file.Mode()&0o100 != 0
		} else if err := l.addZipped(name, file, has); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if seen[name] {
			return fmt.Errorf("it holds %s twice", name)
		}
		if seen[name] = true; len(l.members) > MaxEntries {
			return errTooMany
		}
	}
	if isEdited {
		if err := l.addEdited(edited, executable); err != nil {
			return err
		}
	}
	l.keepEmpty(folders)
	return nil
}

// zippedExclusion also checks the folders above, since a zip is not walked from the top.
func (l *listing) zippedExclusion(name string, isDir bool, has func(string) bool) string {
	reason := l.rules.Exclusion(name, isDir, has)
	for folder := path.Dir(name); reason == "" && folder != "."; folder = path.Dir(folder) {
		reason = l.rules.Exclusion(folder, true, has)
	}
	return reason
}

func (l *listing) addZipped(name string, file *zip.File, has func(string) bool) error {
	reason := l.zippedExclusion(name, false, has)
	if reason == "" && !file.Mode().IsRegular() {
		reason = reasonSpecial
	}
	if reason != "" {
		l.leaveOut(name, reason)
		return nil
	}
	const encrypted, largest = 1, 1 << 40 // the cap keeps a forged size from overflowing the sum
	if file.Flags&encrypted != 0 {
		return errors.New("it is encrypted; zip it again without a password")
	}
	return l.add(member{File{name, int64(min(file.UncompressedSize64, largest))}, file.Mode()&0o100 != 0, file.Open})
}
