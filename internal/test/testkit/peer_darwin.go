package testkit

import "golang.org/x/sys/unix"

func peerPID(socket int) int {
	pid, _ := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // 0 if it has gone
	return pid
}
