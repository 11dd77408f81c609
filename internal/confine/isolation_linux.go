package confine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// outside is what Run sees, and Inside must not.
type outside struct {
	Hidden map[string]fileID
}

// fileID tells a file from another at the same path.
type fileID struct{ Device, Inode uint64 }

func identify(path string) (fileID, bool) {
	var s unix.Stat_t
	err := unix.Stat(path, &s)
	return fileID{s.Dev, s.Ino}, err == nil
}

// snapshotOutside notes what is at the hidden paths, and this process's namespaces and terminals.
func snapshotOutside(hidden []string) outside {
	o := outside{map[string]fileID{}}
	for _, path := range append([]string{"/proc", "/proc/self/ns/pid", "/proc/self/ns/ipc", "/proc/self/ns/user", "/proc/self/ns/net", "/dev/pts"}, hidden...) {
		if id, ok := identify(path); ok {
			o.Hidden[path] = id
		}
	}
	return o
}

// verify tests each part of the isolation from inside, and returns every failure.
func (o outside) verify() error {
	var failures []error
	for path, outer := range o.Hidden {
		if id, ok := identify(path); ok && id == outer {
			failures = append(failures, fmt.Errorf("%s is the same as outside", path))
		}
	}
	var root unix.Statfs_t
	if err := unix.Statfs("/", &root); err != nil || root.Flags&unix.ST_RDONLY == 0 {
		failures = append(failures, errors.New("the root folder is writable"))
	}
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil || held[0].Permitted|held[1].Permitted != 0 {
		failures = append(failures, errors.New("the process has capabilities"))
	}
	if tty, err := os.Open("/dev/tty"); err == nil {
		_ = tty.Close()
		failures = append(failures, errors.New("the operator's terminal can be opened"))
	}
	return errors.Join(failures...)
}
