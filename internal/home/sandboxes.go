package home

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"glados-agent/internal/tree"
)

const listsLock = "glados.lock"

var recordName = regexp.MustCompile(`^\d+\.json$`)

// Sandbox is what a confined agent can reach. No path has a link in it. The
// longest path that holds a file decides; of equal ones, the later field does.
type Sandbox struct {
	Readable Paths `json:"readable,omitempty"` // the system, and the command's install
	Writable Paths `json:"paths"`
	ReadOnly Paths `json:"read_only,omitempty"` // protected parts of what would be writable
	Hidden   Paths `json:"hidden,omitempty"`
}

type permission int

const (
	readable permission = iota
	writable
	readOnly
	hidden
)

func (s Sandbox) permission(path string) permission {
	result, longest := hidden, 0
	for p, folders := range []Paths{readable: s.Readable, writable: s.Writable, readOnly: s.ReadOnly, hidden: s.Hidden} {
		for _, folder := range folders {
			if len(folder) >= longest && tree.Within(path, folder) {
				result, longest = permission(p), len(folder)
			}
		}
	}
	return result
}

// canChange reports whether the agent can change what the route finds, or
// anything under that. Trials read nothing under home, so that part is ignored.
func (s Sandbox) canChange(r tree.Route, home string) bool {
	parts := []string{r.Real}
	for _, l := range r.Links {
		parts = append(parts, l.Path)
	}
	for _, folder := range r.Exited {
		if !slices.Contains(s.Writable, folder) { // a mount point cannot be replaced
			parts = append(parts, folder)
		}
	}
	for _, folder := range s.Writable {
		if tree.Within(folder, r.Real) && !tree.Within(folder, home) {
			parts = append(parts, folder)
		}
	}
	return slices.ContainsFunc(parts, func(path string) bool { return s.permission(path) == writable })
}

// CheckSandboxes fails if a running confined agent has more access to p than a new one would get.
func (d Dir) CheckSandboxes(p Protected) error {
	const remedy = "quit that agent, look over what it did there, and try again before you start it anew"
	home := tree.Trace(string(d)).Real
	for _, s := range d.runningSandboxes() {
		for _, path := range slices.Concat(p.Code, p.Data, p.Secrets) {
			if s.canChange(tree.Trace(path), home) {
				return fmt.Errorf("a confined agent can change %s, which trials or the console would use; %s", path, remedy)
			}
		}
		for _, path := range p.Sockets {
			if s.permission(tree.Trace(path).Real) != hidden {
				return fmt.Errorf("a confined agent can reach %s; %s", path, remedy)
			}
		}
		for _, path := range slices.Concat(p.Data, p.Secrets) {
			// Data may be read-only because --allow opened it. A secret is never opened.
			if got := s.permission(tree.Trace(path).Real); got == readable || got == readOnly && slices.Contains(p.Secrets, path) {
				return fmt.Errorf("a confined agent can read %s; %s", path, remedy)
			}
		}
	}
	return nil
}

// ConfinedFolders lists the paths that running confined agents were given to write in.
func (d Dir) ConfinedFolders() (folders []string) {
	for _, s := range d.runningSandboxes() {
		folders = append(folders, s.Writable...)
	}
	return folders
}

func (d Dir) sandboxes() string { return d.join("sandboxes") }

// RecordSandbox records the sandbox that plan returns, until the result is
// closed or this process ends. What is protected does not change while plan runs.
func (d Dir) RecordSandbox(plan func() (Sandbox, error)) (io.Closer, error) {
	lock, err := d.lockLists()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	s, err := plan()
	if err != nil {
		return nil, err
	}
	data, err := encodeList(s)
	if err != nil {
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
		return nil, errors.Join(err, record{f}.Close())
	}
	return record{f}, nil
}

type record struct{ file *os.File }

func (r record) Close() error { return errors.Join(os.Remove(r.file.Name()), r.file.Close()) }

// runningSandboxes also removes the records of those that were killed.
func (d Dir) runningSandboxes() (running []Sandbox) {
	entries, _ := os.ReadDir(d.sandboxes()) // no folder: nothing was ever confined
	for _, e := range entries {
		if !e.Type().IsRegular() || !recordName.MatchString(e.Name()) {
			continue
		}
		if s, ok := readRecord(filepath.Join(d.sandboxes(), e.Name())); ok {
			running = append(running, s)
		}
	}
	return running
}

func readRecord(path string) (s Sandbox, running bool) {
	f, err := os.Open(path)
	if err != nil {
		return s, false
	}
	defer f.Close()
	if s, err = decodeList[Sandbox](f); err != nil || len(s.Writable) == 0 {
		return s, false // not a record of ours
	}
	if syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		_ = os.Remove(path) // if it stays, it is only skipped again
		return s, false
	}
	return s, true
}
