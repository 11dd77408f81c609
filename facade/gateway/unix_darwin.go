package gateway

import (
	"fmt"
	"net"

	"golang.org/x/sys/unix"
)

func peerUID(fd int) (uint32, error) {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return peer.Uid, nil
}

func atLongPath[T any](path string, _ func(*net.UnixAddr) (T, error)) (result T, err error) {
	return result, fmt.Errorf("the path has %d bytes and this system allows a socket %d; use a home with a shorter path", len(path), maxSocketPath)
}

// detourAddress does not use TMPDIR, which a host may strip from the gateway's environment.
func detourAddress(name string) *net.UnixAddr { return &net.UnixAddr{Name: "/tmp/" + name} }
