package gateway

import (
	"fmt"
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func peerUID(fd int) (uint32, error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return peer.Uid, nil
}

// atLongPath reaches a socket through a descriptor of its folder, whose name is always short.
func atLongPath[T any](path string, open func(*net.UnixAddr) (T, error)) (result T, err error) {
	folder, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return result, err
	}
	defer func() { _ = unix.Close(folder) }()
	return open(&net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder, filepath.Base(path))})
}

// detourAddress is abstract, so that no folder given to a confined agent can hold it.
// It has no permissions: each end checks who the other is.
func detourAddress(name string) *net.UnixAddr { return &net.UnixAddr{Name: "@" + name} }
