package folder

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"glados-agent/handoff/bundle"
)

// archive is the open zip of a scope that has one.
type archive struct {
	*zip.Reader
	file *os.File
	info fs.FileInfo
	// taken are the members that staging takes, and their folders.
	taken map[string]Entry
}

func (f *Folder) openZip() (a archive, err error) {
	if a.info, err = f.root.Lstat(f.scope.Zip); err != nil {
		return a, err
	}
	files, err := bundle.ListZip(f.root, f.rules, f.scope.Zip)
	if err != nil {
		return a, fmt.Errorf("%s: %w", f.scope.Zip, err)
	}
	if a.file, err = openListedFile(f.root, a.info); err != nil {
		return a, err
	}
	if a.Reader, err = zip.NewReader(a.file, a.info.Size()); err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return a, errors.Join(err, a.file.Close())
	}
	a.taken = map[string]Entry{".": {IsDir: true}}
	for _, file := range files {
		a.taken[file.Path] = Entry{Name: file.Path, Size: file.Size, Modified: a.info.ModTime()}
		for dir := path.Dir(file.Path); dir != "."; dir = path.Dir(dir) {
			a.taken[dir] = Entry{Name: dir, IsDir: true, Modified: a.info.ModTime()}
		}
	}
	return a, nil
}

// member is nil if the zip has none of that name.
func (a archive) member(name string) *zip.File {
	if i := slices.IndexFunc(a.File, func(file *zip.File) bool { return bundle.MemberName(file) == name }); i >= 0 {
		return a.File[i]
	}
	return nil
}

// walkZip lists the members under a name, and at the top the description that lies beside the zip.
func (f *Folder) walkZip(name string) (c Contents, err error) {
	a, err := f.openZip()
	if err != nil {
		return c, err
	}
	defer a.file.Close()
	if !a.taken[name].IsDir {
		return c, fmt.Errorf("%s is not a folder", name)
	}
	for _, beside := range f.scope.Only {
		delete(a.taken, beside)
		if info, err := f.root.Lstat(beside); err == nil && info.Mode().IsRegular() && f.exclusion(f.root, beside, false) == "" {
			a.taken[beside] = Entry{Name: beside, Size: info.Size(), Modified: info.ModTime()}
		}
	}
	for _, e := range a.taken {
		if e.Name != "" && (name == "." || strings.HasPrefix(e.Name, name+"/")) {
			c.Entries = append(c.Entries, e)
		}
	}
	slices.SortFunc(c.Entries, func(a, b Entry) int { return slices.Compare(strings.Split(a.Name, "/"), strings.Split(b.Name, "/")) })
	return c, nil
}

func (f *Folder) readMember(name string) (File, error) {
	a, err := f.openZip()
	if err != nil {
		return File{}, err
	}
	defer a.file.Close()
	return a.read(name, f.rules)
}

func (a archive) read(name string, rules bundle.Rules) (File, error) {
	member := a.member(name)
	switch e, taken := a.taken[name]; {
	case e.IsDir:
		return File{}, fmt.Errorf("%s is a folder", name)
	case !taken && (member != nil || rules.Exclusion(name, false, nil) != ""):
		return File{}, fmt.Errorf("%s is left out", name)
	case !a.taken[path.Dir(name)].IsDir && a.taken[path.Dir(name)].Name != "":
		return File{}, fmt.Errorf("%s is not a folder", path.Dir(name))
	case member == nil:
		return File{}, nil
	}
	content, err := member.Open()
	if err != nil {
		return File{}, err
	}
	defer content.Close()
	return readAll(name, content, member.Mode())
}

// swapMember writes the zip anew. Its other members keep their bytes.
func (f *Folder) swapMember(name, digest string, to File) error {
	a, err := f.openZip()
	if err != nil {
		return err
	}
	defer a.file.Close()
	if now, err := a.read(name, f.rules); err != nil || now.Digest() != digest {
		return cmp.Or(err, ErrChanged)
	}
	next, err := prepare(f.root, f.scope.Zip, a.info.Mode().Perm(), func(w io.Writer) error { return a.rewrite(w, name, to) })
	if err != nil {
		return err
	}
	defer next.Abort()
	if now, err := f.root.Lstat(f.scope.Zip); err != nil || !os.SameFile(now, a.info) || !now.ModTime().Equal(a.info.ModTime()) {
		return cmp.Or(err, ErrChanged)
	}
	return next.Commit()
}

func (a archive) rewrite(w io.Writer, name string, to File) error {
	out := zip.NewWriter(w)
	err := out.SetComment(a.Comment)
	for _, file := range a.File {
		if err == nil && bundle.MemberName(file) != name {
			err = out.Copy(file)
		}
	}
	if err != nil || !to.Exists {
		return errors.Join(err, out.Close())
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(cmp.Or(to.Mode, 0o644))
	member, err := out.CreateHeader(header)
	if err == nil {
		_, err = member.Write(to.Data)
	}
	return errors.Join(err, out.Close())
}
