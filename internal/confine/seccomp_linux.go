package confine

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// namespaceCalls are the numbers of the system calls that lead to a user namespace, in one instruction set.
type namespaceCalls struct{ arch, clone, unshare, setns uint32 }

// instructionSets has all in which a process can call the kernel: a 64-bit one can make 32-bit calls too.
var instructionSets = map[string][]namespaceCalls{
	"amd64": {{unix.AUDIT_ARCH_X86_64, 56, 272, 308}, {unix.AUDIT_ARCH_I386, 120, 310, 346}},
	"arm64": {{unix.AUDIT_ARCH_AARCH64, 220, 97, 268}, {unix.AUDIT_ARCH_ARM, 120, 337, 375}},
}[runtime.GOARCH]

// namespaceFilter refuses to make or enter a user namespace. It cannot read the flags
// of clone3, so it says that there is no such call, and C libraries then use clone.
func namespaceFilter() (filter []unix.SockFilter) {
	const (
		load, jumpIfEqual, jumpIfSet        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		callOffset, archOffset, flagsOffset = 0, 4, 16   // in struct seccomp_data
		x32                                 = 0x40000000 // marks a third instruction set, which shares these numbers with x86-64
	)
	for _, calls := range instructionSets {
		block := []unix.SockFilter{
			{Code: load, K: callOffset},
			{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: ^uint32(x32)},
			{Code: jumpIfEqual, K: unix.SYS_CLONE3, Jt: 7},
			{Code: jumpIfEqual, K: calls.setns, Jt: 5},
			{Code: jumpIfEqual, K: calls.clone, Jt: 1},
			{Code: jumpIfEqual, K: calls.unshare, Jf: 2},
			{Code: load, K: flagsOffset},
			{Code: jumpIfSet, K: unix.CLONE_NEWUSER, Jt: 1},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		}
		filter = append(filter, unix.SockFilter{Code: load, K: archOffset}, unix.SockFilter{Code: jumpIfEqual, K: calls.arch, Jf: uint8(len(block))})
		filter = append(filter, block...)
	}
	return append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_KILL_PROCESS})
}

// forbidUserNamespaces binds the calling thread, and what it forks. Without one, a
// process that has no capabilities can make no other namespace either.
func forbidUserNamespaces() error {
	if instructionSets == nil {
		return errors.ErrUnsupported
	}
	filter := namespaceFilter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	// The kernel's own answer to a process with threads is EINVAL.
	if !errors.Is(unix.Unshare(unix.CLONE_NEWUSER), unix.EPERM) {
		return errors.New("the filter has no effect")
	}
	return nil
}
