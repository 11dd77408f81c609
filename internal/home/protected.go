package home

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Protected is what trials and the broker run or read, which no confined agent may change.
type Protected struct {
	// Code is programs, their packages and settings. An agent may read it.
	Code Paths `json:"code,omitempty"`
	// Data is the staged bundles' data folders. An agent needs --allow to read them.
	Data Paths `json:"data,omitempty"`
	// Secrets is the passphrase file, if there is one.
	Secrets Paths `json:"secrets,omitempty"`
	// Folders are the policy's resources. They are kept from an agent as a staged source is.
	Folders Paths `json:"folders,omitempty"`
	// Sockets control the policy's units and containers. No agent ever gets one.
	Sockets Paths `json:"sockets,omitempty"`
}

type staged struct {
	Sources Paths `json:"paths"`
}

func (d Dir) stagedList() string    { return d.join("staged.json") }
func (d Dir) protectedList() string { return d.join("glados_protected.json") }

// Staged returns the sources that WriteStaged last recorded; nothing if it never ran.
func (d Dir) Staged() ([]string, error) {
	s, err := readList[staged](d.stagedList())
	return s.Sources, err
}

// Protected returns what is protected now.
func (d Dir) Protected() (Protected, error) { return readList[Protected](d.protectedList()) }

// WriteStaged records the absolute paths of the staged sources and of their
// data folders, which confine keeps out of its sandbox. It fails if a running agent has a data folder open.
func (d Dir) WriteStaged(sources []string, data ...string) error {
	if err := writeList(d.stagedList(), staged{sources}); err != nil {
		return err
	}
	return d.protect(Protected{Data: data}, func(p *Protected) { p.Data = data })
}

// ProtectConsole records what a starting console depends on, in place of what
// the last one did. It fails if a running agent can change any of it.
func (d Dir) ProtectConsole(code, secrets []string) error {
	if _, err := d.Protected(); err != nil { // a damaged list is written anew, and WriteStaged adds the data
		if err := writeList(d.protectedList(), Protected{}); err != nil {
			return err
		}
	}
	return d.protect(Protected{Code: code, Secrets: secrets}, func(p *Protected) { p.Code, p.Secrets = code, secrets })
}

// ProtectCode keeps confined agents from changing more paths, until the next
// console starts. It fails if a running agent can change one of them.
func (d Dir) ProtectCode(paths []string) error {
	return d.protect(Protected{Code: paths}, func(p *Protected) {
		p.Code = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Code, paths))))
	})
}

// protect edits the list, so that later sandboxes obey it, and checks the running ones against added.
func (d Dir) protect(added Protected, edit func(*Protected)) error {
	lock, err := d.lockLists()
	if err != nil {
		return err
	}
	defer lock.Close()
	old, err := d.Protected()
	if err != nil {
		return fmt.Errorf("%w; restart the console, which writes it anew", err)
	}
	p := old
	edit(&p)
	if !slices.Equal(p.Code, old.Code) || !slices.Equal(p.Data, old.Data) || !slices.Equal(p.Secrets, old.Secrets) ||
		!slices.Equal(p.Folders, old.Folders) || !slices.Equal(p.Sockets, old.Sockets) {
		if err := writeList(d.protectedList(), p); err != nil {
			return err
		}
	}
	return d.CheckSandboxes(added)
}

// lockLists keeps a sandbox from starting while the console changes what is protected.
func (d Dir) lockLists() (*os.File, error) {
	if err := os.MkdirAll(d.sandboxes(), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(d.sandboxes(), listsLock), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("locking %s: %w", f.Name(), err)
	}
	return f, nil
}
