package home

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

const lockName = "glados_home.lock"

// Lock is one process's hold on a home. A child that inherits both files shares it.
type Lock struct {
	Folder *os.File // its lock cannot be deleted, but on NFS it binds only this machine
	File   *os.File // its lock binds every machine
}

// Close frees the home.
func (l *Lock) Close() error { return errors.Join(l.File.Close(), l.Folder.Close()) }

// Lock creates the home if need be and takes it for this process until the result is closed.
func (d Dir) Lock() (*Lock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("creating the home: %w", err)
	}
	folder, err := tryLock(string(d), os.O_RDONLY)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w (%s)", ErrBusy, d)
	} else if err != nil {
		return nil, fmt.Errorf("locking the home: %w", err)
	}
	file, err := tryLock(d.join(lockName), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW)
	if err != nil {
		_ = folder.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w (%s), probably from another machine", ErrBusy, d)
		}
		return nil, fmt.Errorf("locking the home: %w", err)
	}
	lock := &Lock{folder, file}
	if _, err := os.Stat(d.Vault()); err == nil {
		if err := d.collectOldRuns(); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return lock, nil
}

func tryLock(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("%s takes no lock: %w; choose a --home on a local disk", path, err)
	}
	return f, nil
}
