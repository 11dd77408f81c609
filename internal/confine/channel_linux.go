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
//	Inside: one byte once the walls are proved, with the pty's master if there is one
//	Run:    orders, of which the first starts the command
//	Inside: one byte each time the command is suspended
//
// So Run parses nothing that comes out of the sandbox.

const channelFD = 3

type job struct {
	Gateway   hosts.Gateway
	Program   string // absolute
	Args      []string
	Env       map[string]string
	Terminals [3]bool // which of the standard streams are to be the pty
	Walls     walls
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

// sayReady takes a nil master if there is no pty.
func (c *channel) sayReady(master *os.File) error {
	var rights []byte
	if master != nil {
		defer master.Close()
		rights = syscall.UnixRights(int(master.Fd()))
	}
	_, _, err := c.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

func (c *channel) awaitReady() (master *os.File, err error) {
	rights := make([]byte, syscall.CmsgSpace(4))
	n, size, _, _, err := c.ReadMsgUnix(make([]byte, 1), rights)
	if n <= 0 {
		return nil, errors.Join(err, io.ErrUnexpectedEOF)
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if len(messages) == 0 {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "pty"), nil
}
