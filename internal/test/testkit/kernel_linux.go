package testkit

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// OldKernelLacks are system calls that Linux 4.18 does not have.
var OldKernelLacks = []uint32{
	unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_LANDLOCK_ADD_RULE, unix.SYS_LANDLOCK_RESTRICT_SELF,
	unix.SYS_CLOSE_RANGE, unix.SYS_MOUNT_SETATTR, unix.SYS_CLONE3, unix.SYS_PIDFD_OPEN,
}

// FailCalls makes the system calls fail with errno, in the calling goroutine and in every process that it starts.
func FailCalls(tb testing.TB, errno unix.Errno, calls ...uint32) {
	tb.Helper()
	runtime.LockOSThread() // the thread, with its filter, ends with the goroutine
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range calls {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		tb.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		tb.Skip("no seccomp filters here:", errno)
	}
}
