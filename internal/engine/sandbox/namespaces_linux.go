package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"glados-agent/internal/tree"

	"golang.org/x/sys/unix"
)

const (
	hasNamespaces = true
	sharedMemory  = "/dev/shm"
	// reservedPIDs are the low ids, which the kernel does not use a second time.
	reservedPIDs = 300
)

// supervisorCommand runs this very program, even if its file has been replaced.
// A session of its own keeps the terminal, and the terminal's signals, away.
func supervisorCommand(namespaces bool) (*exec.Cmd, error) {
	attr := &syscall.SysProcAttr{Setsid: true}
	if namespaces {
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWIPC
		// These hold only inside the namespaces. The last three are for overlays and their renames.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_KILL, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_SYS_PTRACE}
	}
	return &exec.Cmd{Path: "/proc/self/exe", SysProcAttr: attr}, nil
}

// namespaces are a supervisor's own users, processes, mounts and network.
type namespaces struct {
	offline      offlineNetwork
	canSeal      bool   // see sealMounts
	sharedMemory string // a private /dev/shm, or ""
}

// setUpNamespaces runs in the supervisor. It maps its own ids, since a
// console that is not dumpable may not write its child's maps.
func setUpNamespaces(s setup) (*namespaces, error) {
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	err := errors.Join(
		os.WriteFile("/proc/self/setgroups", []byte("deny"), 0),
		os.WriteFile("/proc/self/uid_map", fmt.Appendf(nil, "%d %[1]d 1", s.UID), 0),
		os.WriteFile("/proc/self/gid_map", fmt.Appendf(nil, "%d %[1]d 1", s.GID), 0),
		unix.Mount("proc", "/proc", "proc", plain|unix.MS_NOEXEC, ""),
	)
	if err != nil {
		return nil, err
	}
	n := &namespaces{}
	onDisposableThread(func() {
		err = n.offline.enter()
		n.canSeal = sealMounts("/proc") == nil
	})
	// This is the one hard bound on processes that binds root too.
	if unix.Getpid() == 1 && kernelHasOwnPIDMax() {
		_ = os.WriteFile("/proc/sys/kernel/pid_max", fmt.Append(nil, reservedPIDs+2*s.Limits.Tasks), 0)
	}
	home, _ := filepath.EvalSymlinks(s.Home)
	if s.Probe {
		// Landlock does the same, where the kernel has it.
		_ = unix.Mount("tmpfs", home, "tmpfs", plain, "mode=0")
	}
	// Python's multiprocessing needs a /dev/shm, but ours must not cover the home.
	if !tree.Within(home, sharedMemory) && unix.Mount("tmpfs", sharedMemory, "tmpfs", plain, fmt.Sprint("size=", s.Limits.Memory)) == nil {
		n.sharedMemory = sharedMemory
	}
	return n, err
}

// kernelHasOwnPIDMax reports whether pid_max belongs to the namespace. Before Linux 6.14 it is the whole machine's.
func kernelHasOwnPIDMax() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) != nil {
		return false
	}
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 14
}

// enter leaves the calling thread only the trial's own folders to change, and takes it off the network unless the trial may use that.
func (n *namespaces) enter(t Trial, writesProc bool) error {
	if !t.Network {
		if err := n.offline.enter(); err != nil {
			return fmt.Errorf("leaving the network: %w", err)
		}
	}
	if !n.canSeal {
		return nil
	}
	writable := []string{n.sharedMemory, t.Dir}
	if showsFolder(t.Alias, t.Dir) {
		writable = append(writable, t.Alias)
	}
	if writesProc {
		writable = append(writable, "/proc")
	}
	if err := sealMounts(slices.DeleteFunc(writable, func(path string) bool { return path == "" })...); err != nil {
		return fmt.Errorf("making the file system read-only: %w", err)
	}
	return nil
}

// sealMounts gives the calling thread mounts of its own, all read-only but for the given folders.
// Landlock alone lets a trial change any file's mode and times. It needs Linux 5.12.
func sealMounts(writable ...string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	copies := make([]int, len(writable))
	for i, path := range writable {
		fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		copies[i] = fd
	}
	err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	for i, path := range writable {
		err = errors.Join(err, unix.MoveMount(copies[i], "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS))
	}
	return err
}
