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
//	Inside: one byte once the isolation is verified, with the agents' listener and the pty's master, if any
//	Run:    orders, of which the first starts the command
//	Inside: one byte each time the command is suspended
//
// So Run parses nothing that comes over it.

const channelFD = 3

type job struct {
	Gateway    hosts.Gateway
	Program    string // absolute
	Args       []string
	Env        map[string]string
	Terminals  [3]bool // which of the standard streams are to be the pty
	Outside    outside
	Restricted []string // see mountTree.restricted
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
		return nil, errors.New(`this command is started by "glados-agent confine" only`)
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

// sendReady passes the listener and the master out, and closes them here. The master is nil if there is no pty.
func (c *channel) sendReady(listener *net.UnixListener, master *os.File) error {
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	fds := []int{int(socket.Fd())}
	if master != nil {
		defer master.Close()
		fds = append(fds, int(master.Fd()))
	}
	_, _, err = c.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	return err
}

func (c *channel) awaitReady() (listener *net.UnixListener, master *os.File, err error) {
	rights := make([]byte, syscall.CmsgSpace(2*4))
	_, size, _, _, err := c.ReadMsgUnix(make([]byte, 1), rights)
	messages, _ := syscall.ParseSocketControlMessage(rights[:max(size, 0)])
	if len(messages) == 0 {
		return nil, nil, errors.Join(err, io.ErrUnexpectedEOF)
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, nil, err
	}
	if len(fds) > 1 {
		master = os.NewFile(uintptr(fds[1]), "pty")
	}
	socket := os.NewFile(uintptr(fds[0]), "listener")
	defer socket.Close()
	l, err := net.FileListener(socket)
	listener, _ = l.(*net.UnixListener)
	return listener, master, err
}
