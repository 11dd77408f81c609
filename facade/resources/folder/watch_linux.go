package folder

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// keepAccessTime spares the disk a write for each file that is looked into. Only a file's owner may ask for it.
const keepAccessTime = unix.O_NOATIME

func changeTime(stat *syscall.Stat_t) syscall.Timespec { return stat.Ctim }

// watch tells whether anything has changed in some folders. It asks the kernel's queue itself, since an
// event that a library has yet to deliver would be missed. A nil watch is never quiet.
type watch struct {
	events, mounts int
	folders        atomic.Int64
	blind          atomic.Bool
}

// maxWatched leaves most of the user's watches to their editor.
const maxWatched = 4096

// localSystems are the file systems whose every change passes through this kernel.
var localSystems = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}

func newWatch() *watch {
	events, errEvents := unix.InotifyInit1(unix.IN_CLOEXEC)
	mounts, errMounts := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	w := &watch{events: events, mounts: mounts}
	w.blind.Store(errEvents != nil || errMounts != nil)
	return w
}

// add must come before the folder is read.
func (w *watch) add(dir *os.File) {
	if w == nil || w.blind.Load() {
		return
	}
	const changes = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	var system unix.Statfs_t
	_ = unix.Fstatfs(int(dir.Fd()), &system)
	_, err := unix.InotifyAddWatch(w.events, fmt.Sprint("/proc/self/fd/", dir.Fd()), changes)
	if err != nil || w.folders.Add(1) > maxWatched || !slices.Contains(localSystems, uint32(system.Type)) {
		w.giveUp()
	}
}

// giveUp notes that a change could go unseen.
func (w *watch) giveUp() {
	if w != nil {
		w.blind.Store(true)
	}
}

func (w *watch) quiet() bool {
	if w == nil || w.blind.Load() {
		return false
	}
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.events), Events: unix.POLLIN}, {Fd: int32(w.mounts), Events: unix.POLLPRI}}, 0)
	return ready == 0 && err == nil
}

func (w *watch) close() {
	if w != nil {
		go func() { _, _ = unix.Close(w.events), unix.Close(w.mounts) }() // the kernel takes milliseconds over it
	}
}
