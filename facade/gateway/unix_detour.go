package gateway

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"syscall"

	"glados-agent/internal/durable"
)

// Some file systems cannot hold a socket: a Windows drive in WSL, SMB, AFS, a virtual machine's shared folder.
// There the socket lives elsewhere, under a random name, and a plain file in its place holds that name.

const maxDetourName = 64

var detourName = regexp.MustCompile(`^glados-agent-[A-Z2-7]{26}$`)

// listenByDetour listens elsewhere, and writes the name at path.
func listenByDetour(path string) (*net.UnixListener, error) {
	name := "glados-agent-" + rand.Text()
	listener, err := net.ListenUnix("unix", detourAddress(name))
	if err != nil {
		return nil, err
	}
	if err := durable.WriteFile(path, []byte(name)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// readDetour returns the address that the file at path names, or nil if it is no such file.
func readDetour(path string) *net.UnixAddr {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	if name, _ := io.ReadAll(io.LimitReader(f, maxDetourName)); detourName.Match(name) {
		return detourAddress(string(name))
	}
	return nil
}
