package home

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/durable"
)

// The console and confine tell each other which folders they hold through
// plain lists, because confine runs without the passphrase. The lists grant
// nothing, and lie where no confined agent can write.

const (
	pathListVersion = 1
	maxPathList     = 8 << 20
)

type pathList struct {
	Version int      `json:"version"`
	Paths   []string `json:"paths"` // percent-encoded, since a path need not be UTF-8
}

func (d Dir) stagedList() string { return d.join("staged.json") }
func (d Dir) sandboxes() string  { return d.join("sandboxes") }

// WriteStaged records the absolute paths of the staged sources, which confine keeps out of its sandbox.
func (d Dir) WriteStaged(sources []string) error {
	data, err := encodePaths(sources)
	if err != nil {
		return err
	}
	return durable.WriteFile(d.stagedList(), data)
}

// Staged returns what WriteStaged last recorded; nothing if it never ran.
func (d Dir) Staged() ([]string, error) {
	f, err := os.Open(d.stagedList())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the list of staged sources: %w", err)
	}
	defer f.Close()
	return decodePaths(f)
}

// HoldFolders records that a confined agent has these folders open, until the
// result is closed or this process ends.
func (d Dir) HoldFolders(folders []string) (io.Closer, error) {
	data, err := encodePaths(folders)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.sandboxes(), 0o700); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(d.sandboxes(), "*.json")
	if err != nil {
		return nil, err
	}
	// The lock comes before the content: a record that is unlocked and not empty is stale.
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err == nil {
		_, err = f.Write(data)
	}
	if err != nil {
		return nil, errors.Join(err, heldFolders{f}.Close())
	}
	return heldFolders{f}, nil
}

type heldFolders struct{ record *os.File }

func (h heldFolders) Close() error { return errors.Join(os.Remove(h.record.Name()), h.record.Close()) }

// ConfinedFolders lists the paths, with links resolved, that running confined
// agents can read and write. It removes the records of those that were killed.
func (d Dir) ConfinedFolders() []string {
	records, _ := os.ReadDir(d.sandboxes()) // no folder: nothing was ever confined
	var folders []string
	for _, record := range records {
		folders = append(folders, stillHeld(filepath.Join(d.sandboxes(), record.Name()))...)
	}
	return folders
}

func stillHeld(record string) []string {
	f, err := os.Open(record)
	if err != nil {
		return nil
	}
	defer f.Close()
	folders, err := decodePaths(f)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		_ = os.Remove(record) // if it stays, it is only skipped again
		return nil
	}
	return folders
}

func encodePaths(paths []string) ([]byte, error) {
	list := pathList{Version: pathListVersion}
	for _, path := range paths {
		list.Paths = append(list.Paths, (&url.URL{Path: path}).EscapedPath())
	}
	return json.Marshal(list)
}

func decodePaths(f *os.File) ([]string, error) {
	var list pathList
	if err := json.UnmarshalRead(io.LimitReader(f, maxPathList), &list); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", f.Name(), err)
	}
	if list.Version != pathListVersion {
		return nil, fmt.Errorf("%s has version %d, and this program reads %d", f.Name(), list.Version, pathListVersion)
	}
	for i, escaped := range list.Paths {
		path, err := url.PathUnescape(escaped)
		if err != nil || !filepath.IsAbs(path) {
			return nil, fmt.Errorf("%s is damaged: entry %d is not an absolute path", f.Name(), i+1)
		}
		list.Paths[i] = path
	}
	return list.Paths, nil
}
