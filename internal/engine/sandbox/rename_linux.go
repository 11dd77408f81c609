package sandbox

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// In a user namespace, an overlay refuses to rename a folder of its lower layer, with EXDEV.
// So a seccomp filter stops a trial at each rename, and its supervisor first rebuilds such a
// folder in the upper layer. The kernel then does the rename itself, under the trial's own
// restrictions: the filter grants and refuses nothing. The one exception is a mover.

// renameServer answers the filter for one trial. Either part may be nil.
type renameServer struct {
	overlay *overlay
	mover   *mover
}

// renameCalls are an architecture's numbers for the system calls.
type renameCalls struct{ arch, rename, renameat, renameat2 uint32 }

const noSuchCall = ^uint32(0)

var nativeRenames = map[string]renameCalls{
	"amd64": {unix.AUDIT_ARCH_X86_64, 82, 264, 316},
	"arm64": {unix.AUDIT_ARCH_AARCH64, noSuchCall, 38, 276},
}[runtime.GOARCH]

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id         uint64
	pid, _     uint32
	call, _    uint32
	_          uint64
	parameters [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negative
	flags uint32
}

// canInterceptRenames fails, for one, in a container that has a seccomp listener of its own.
var canInterceptRenames = sync.OnceValue(func() (err error) {
	onDisposableThread(func() {
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // a thread without capabilities needs it for a filter
		var listener int
		if listener, err = installRenameFilter(); err == nil {
			err = unix.Close(listener)
		}
	})
	return err
})

// installRenameFilter applies to the calling thread, and to what it forks.
func installRenameFilter() (listener int, err error) {
	if nativeRenames.arch == 0 {
		return 0, errors.ErrUnsupported
	}
	const load, jumpIfEqual = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	const callOffset, archOffset = 0, 4 // in struct seccomp_data
	filter := []unix.SockFilter{
		{Code: load, K: archOffset},
		{Code: jumpIfEqual, K: nativeRenames.arch, Jf: 4},
		{Code: load, K: callOffset},
		{Code: jumpIfEqual, K: nativeRenames.rename, Jt: 3},
		{Code: jumpIfEqual, K: nativeRenames.renameat, Jt: 2},
		{Code: jumpIfEqual, K: nativeRenames.renameat2, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// SPEC_ALLOW keeps older kernels from slowing the trial down, and WAIT_KILLABLE_RECV
	// keeps a signal from interrupting the rename. Before Linux 5.19 the second is EINVAL.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	for _, flags := range []uintptr{flags | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, flags} {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		if err = errno; errno == 0 {
			return int(fd), nil
		}
	}
	return 0, fmt.Errorf("installing a seccomp filter: %w", err)
}

// intercept serves the renames of what the calling thread forks, until all of that has exited.
func (s renameServer) intercept() error {
	listener, err := installRenameFilter()
	if err != nil {
		return err
	}
	go func() {
		defer func() { _ = unix.Close(listener) }()
		for {
			ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
				continue
			} else if ready[0].Revents&unix.POLLIN == 0 {
				return
			}
			s.serve(listener)
		}
	}()
	return nil
}

func (s renameServer) serve(listener int) {
	var n notification
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
		return // the caller has died or was interrupted
	}
	answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	r := n.renaming()
	done, err := s.prepareOrMove(r)
	if errno, failed := errors.AsType[unix.Errno](err); failed || done {
		answer = response{id: n.id, errno: -int32(errno)}
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	if errno != 0 && done && err == nil {
		s.mover.unanswered = r
	}
}

func (s renameServer) prepareOrMove(r renaming) (done bool, err error) {
	if s.overlay != nil {
		if err = s.overlay.copyUp(r.from); err == nil && r.flags&unix.RENAME_EXCHANGE != 0 {
			err = s.overlay.copyUp(r.to)
		}
	}
	if err != nil || s.mover == nil {
		return false, err
	}
	return s.mover.move(r)
}

func (n notification) renaming() renaming {
	p := n.parameters
	if n.call == nativeRenames.rename {
		return renaming{n.pid, n.path(unix.AT_FDCWD, p[0]), n.path(unix.AT_FDCWD, p[1]), 0}
	}
	r := renaming{n.pid, n.path(int32(p[0]), p[1]), n.path(int32(p[2]), p[3]), 0}
	if n.call == nativeRenames.renameat2 {
		r.flags = uint(uint32(p[4]))
	}
	return r
}

// path reads a path from the caller's memory, and makes it absolute. It is "" if it cannot be read.
func (n notification) path(dirFD int32, address uint64) string {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.pid))
	if err != nil {
		return ""
	}
	defer memory.Close()
	buffer := make([]byte, unix.PathMax)
	_, _ = memory.ReadAt(buffer, int64(address)) // it stops early where the mapping ends
	name, _, _ := bytes.Cut(buffer, []byte{0})
	switch {
	case len(name) == 0 || name[0] == '/':
		return string(name)
	case dirFD == unix.AT_FDCWD:
		return fmt.Sprintf("/proc/%d/cwd/%s", n.pid, name)
	default:
		return fmt.Sprintf("/proc/%d/fd/%d/%s", n.pid, dirFD, name)
	}
}

// copyUp replaces a folder of the bundle by an equal one in the upper layer, and ignores any
// other path. The trial chose the path, so every change goes through a Root of its folder.
func (o *overlay) copyUp(path string) error {
	if !isFolder(strings.TrimRight(path, "/")) {
		return nil
	}
	resolved, _ := filepath.EvalSymlinks(path)
	dir, _ := filepath.EvalSymlinks(o.dir)
	name, inside := strings.CutPrefix(resolved, dir+"/")
	if !inside && o.alias != "" {
		name, inside = strings.CutPrefix(resolved, o.alias+"/")
	}
	if !inside || !isFolder(filepath.Join(o.bundle, name)) {
		return nil
	}
	root, err := os.OpenRoot(o.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	temp := filepath.Join(filepath.Dir(name), "."+rand.Text())
	if err := linkTree(root, name, temp); err != nil {
		return errors.Join(err, root.RemoveAll(temp))
	}
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// linkTree makes new folders and hard-links the files, which the overlay copies up as it does so.
func linkTree(root *os.Root, from, to string) error {
	return fs.WalkDir(root.FS(), from, func(name string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !e.IsDir() {
			return root.Link(name, to+name[len(from):])
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		return root.Mkdir(to+name[len(from):], info.Mode().Perm())
	})
}
