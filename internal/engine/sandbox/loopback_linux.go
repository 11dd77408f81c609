package sandbox

import (
	"errors"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

// offlineNetwork is a network namespace with only a loopback, which torchrun, Ray and Dask need.
type offlineNetwork struct{ namespace *os.File }

var unusedLoopback = regexp.MustCompile(`(?m)^\s*lo:\s*0\s`)

// enter moves the calling thread there. Once a trial has used the loopback the
// next gets a new one, since closed connections keep their ports for a minute.
func (n *offlineNetwork) enter() (err error) {
	if n.namespace != nil {
		if err := unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		if counts, _ := os.ReadFile("/proc/thread-self/net/dev"); unusedLoopback.Match(counts) {
			return nil
		}
		_ = n.namespace.Close()
		n.namespace = nil
	}
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return err
	}
	n.namespace, err = os.Open("/proc/thread-self/ns/net")
	return err
}

func raiseLoopback() error {
	request, requestErr := unix.NewIfreq("lo")
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err = errors.Join(requestErr, err); err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}
