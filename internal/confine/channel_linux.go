package confine

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"glados-agent/internal/hosts"
)

// Run and Inside talk over a socket that the command does not inherit:
//
//	Run:    job
//	Inside: one byte once the isolation is verified, with the listeners and the pty's master, if any
//	Run:    orders, of which the first starts the command
//	Inside: one byte each time the command is suspended
//
// So Run parses nothing that comes over it.

const channelFD = 3

var errNotInside = errors.New(`this command is started by "glados-agent confine" only`)

type job struct {
	Gateway    hosts.Gateway
	Program    string // absolute
	Args       []string
	Env        map[string]string
	Terminals  [3]bool // which of the standard streams are to be the pty
	Ports      []uint16
	Outside    outside
	Restricted []string // see mountTree.restricted
	// NoUserNamespaces keeps mount points in place: one can be renamed from a mount namespace that lacks the mount.
	NoUserNamespaces bool
}

// order is a signal for the command or, with none, the agent's key file as it now is.
type order struct {
	Signal syscall.Signal
	Key    []byte
}

type channel struct {
	*net.UnixConn
	sending sync.Mutex
	encoder *gob.Encoder
}

// openChannel takes over f.
func openChannel(f *os.File) (*channel, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	unixConn, ok := conn.(*net.UnixConn)
	if err != nil || !ok {
		return nil, errNotInside
	}
	return &channel{UnixConn: unixConn, encoder: gob.NewEncoder(conn)}, nil
}

// newChannel returns Run's end, and the file that Inside inherits.
func newChannel() (*channel, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	c, err := openChannel(os.NewFile(uintptr(fds[0]), "channel"))
	return c, os.NewFile(uintptr(fds[1]), "channel"), err
}

// send drops its error: a write fails only when the sandbox has ended, which Run learns by waiting for it.
func send[T job | order](c *channel, message T) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.encoder.Encode(message)
}

// ends are what Inside opens in the sandbox, and Run serves.
type ends struct {
	master    *os.File       // nil if there is no pty
	listeners []net.Listener // the agents' socket, and then those of listenOnLoopback
}

func (e ends) closeListeners() {
	for _, l := range e.listeners {
		_ = l.Close()
	}
}

// sendReady passes the ends out, and closes them here.
func (c *channel) sendReady(e ends) error {
	defer e.closeListeners()
	var fds []int
	for _, l := range e.listeners {
		socket, err := l.(interface{ File() (*os.File, error) }).File()
		if err != nil {
			return err
		}
		defer socket.Close()
		fds = append(fds, int(socket.Fd()))
	}
	if e.master != nil {
		defer e.master.Close()
		fds = append(fds, int(e.master.Fd()))
	}
	_, _, err := c.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	return err
}

func (c *channel) awaitReady(hasPty bool) (e ends, err error) {
	const maxFiles, fdSize = 3 + 2*maxPorts, 4
	rights := make([]byte, syscall.CmsgSpace(maxFiles*fdSize))
	_, size, _, _, err := c.ReadMsgUnix(make([]byte, 1), rights)
	messages, _ := syscall.ParseSocketControlMessage(rights[:max(size, 0)])
	if len(messages) == 0 {
		return e, errors.Join(err, io.ErrUnexpectedEOF)
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return e, err
	}
	if last := len(fds) - 1; hasPty {
		e.master, fds = os.NewFile(uintptr(fds[last]), "pty"), fds[:last]
	}
	for _, fd := range fds {
		socket := os.NewFile(uintptr(fd), "listener")
		l, err := net.FileListener(socket)
		if err = errors.Join(err, socket.Close()); err != nil {
			return e, err
		}
		e.listeners = append(e.listeners, l)
	}
	return e, nil
}
