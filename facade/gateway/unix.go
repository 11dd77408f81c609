package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

func atPath[T any](path string, open func(*net.UnixAddr) (T, error)) (T, error) {
	if len(path) > maxSocketPath {
		return atLongPath(path, open)
	}
	return open(&net.UnixAddr{Name: path})
}

// DialUnix connects to the socket at path, which may be long.
func DialUnix(path string) (*net.UnixConn, error) {
	if addr := readDetour(path); addr != nil {
		return net.DialUnix("unix", nil, addr)
	}
	return atPath(path, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
}

// ListenUnix listens at path, which may be long, in place of a socket that an
// earlier run left there. The caller removes the socket.
func ListenUnix(path string) (*net.UnixListener, error) {
	if err := makePrivate(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket && readDetour(path) == nil {
		return nil, errors.New("a file that is not a socket has that name; move it away")
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := atPath(path, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	if err != nil {
		return listenByDetour(path)
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func makePrivate(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("%s must be a folder, not a link; remove it", folder)
	}
	return os.Chmod(folder, 0o700)
}

// SocketPair makes two connected sockets, one of them for a child.
func SocketPair() (one, other *os.File, err error) {
	syscall.ForkLock.RLock() // so that no child inherits them
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket pair: %w", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// AsConn closes socket, and returns a connection in its place.
func AsConn(socket *os.File) (*net.UnixConn, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if unix, ok := conn.(*net.UnixConn); ok || err != nil {
		return unix, err
	}
	return nil, errors.Join(errors.New("not a Unix socket"), conn.Close())
}
