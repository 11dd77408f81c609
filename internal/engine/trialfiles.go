package engine

import (
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
)

// trialFiles is the metrics.Folder of a trial that has ended.
type trialFiles struct {
	folder *os.Root
	from   *workspace
}

func (f trialFiles) Written() iter.Seq2[string, fs.FileInfo] {
	return func(yield func(string, fs.FileInfo) bool) {
		_ = fs.WalkDir(f.folder.FS(), ".", func(name string, e fs.DirEntry, err error) error {
			if err != nil || !e.Type().IsRegular() {
				return nil //nolint:nilerr // the other folders can still be read
			}
			if info, err := e.Info(); err == nil && !f.from.inherited(name, info) && !yield(name, info) {
				return fs.SkipAll
			}
			return nil
		})
	}
}

func (f trialFiles) Open(name string) (io.ReadCloser, error) { return openOrdinary(f.folder, name) }

func (f trialFiles) Original(name string) (io.ReadCloser, error) {
	path := filepath.Join(f.from.bundle(), name)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errMissing
	}
	return os.Open(path)
}
