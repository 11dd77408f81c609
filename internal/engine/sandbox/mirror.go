package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// maxMirrored bounds the files and folders that mirror takes.
const maxMirrored = 1000

// mirror replaces the link at path by folders like target's, which hold a link to each file, so that a trial
// can add its own. It leaves a large target as one link: a mix would make a walk of the tree miss files.
func mirror(target, path string) error {
	folders, files := []string{"."}, []string(nil)
	for i := 0; i < len(folders); i++ {
		room := maxMirrored + 1 - len(folders) - len(files)
		entries, err := firstEntries(filepath.Join(target, folders[i]), room+1)
		if err != nil || len(entries) > room {
			return nil //nolint:nilerr // the link serves for what cannot be listed
		}
		for _, e := range entries {
			if name := filepath.Join(folders[i], e.Name()); e.IsDir() {
				folders = append(folders, name)
			} else {
				files = append(files, name)
			}
		}
	}
	err := os.Remove(path)
	for _, name := range folders {
		err = errors.Join(err, os.Mkdir(filepath.Join(path, name), 0o700))
	}
	for _, name := range files {
		err = errors.Join(err, os.Symlink(filepath.Join(target, name), filepath.Join(path, name)))
	}
	return err
}

func firstEntries(dir string, n int) ([]os.DirEntry, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	all, err := f.ReadDir(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}
