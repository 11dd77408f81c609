package sandbox

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"glados-agent/keys/mask"
)

// output copies a trial's stdout and stderr to their files and its observer, up to a limit.
type output struct {
	child     []*os.File // the trial's stdin, stdout and stderr
	readers   []*os.File
	remaining atomic.Int64
	full      chan struct{} // gets a value when the limit is passed or a write fails
	copied    chan error
}

func captureOutput(t Trial, limit int64, live func(Stream, []byte)) (*output, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	o := &output{child: []*os.File{null}, full: make(chan struct{}, 2), copied: make(chan error, 2)}
	o.remaining.Store(limit)
	for i, path := range []string{t.Stdout, t.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err // the supervisor exits, which closes the rest
		}
		o.child, o.readers = append(o.child, w), append(o.readers, r)
		go func() {
			err := o.copy(&destination{path: path, stream: Stream(i), live: live}, t.Secrets, r)
			if err != nil || o.overflowed() {
				o.full <- struct{}{}
			}
			o.copied <- errors.Join(err, r.Close())
		}()
	}
	return o, nil
}

func (o *output) files() []uintptr {
	return []uintptr{o.child[0].Fd(), o.child[1].Fd(), o.child[2].Fd()}
}

// closeChildEnds closes our copies of the trial's ends.
func (o *output) closeChildEnds() {
	for _, f := range o.child {
		_ = f.Close()
	}
}

func (o *output) overflowed() bool { return o.remaining.Load() < 0 }

// A pipe holds 64 KiB.
var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (o *output) copy(to *destination, secrets mask.Secrets, pipe *os.File) (err error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	defer func() { err = errors.Join(err, to.close()) }()
	var w io.Writer = to
	if len(secrets) > 0 {
		masked := secrets.Writer(to)
		defer func() { err = errors.Join(err, masked.Close()) }()
		w = masked
	}
	for err == nil {
		n := read(pipe, buffer[:])
		if n <= 0 || o.remaining.Add(int64(-n)) < 0 {
			break
		}
		_, err = w.Write(buffer[:n])
	}
	return err
}

// destination is where one stream goes. Its file, if it has one, is made at the first byte.
type destination struct {
	path   string
	file   *os.File
	stream Stream
	live   func(Stream, []byte) // may be nil
}

func (d *destination) Write(text []byte) (n int, err error) {
	if d.live != nil && len(text) > 0 {
		d.live(d.stream, text)
	}
	if d.path == "" {
		return len(text), nil
	}
	if d.file == nil {
		if d.file, err = os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return 0, err
		}
	}
	return d.file.Write(text)
}

func (d *destination) close() error {
	if d.file == nil {
		return nil
	}
	return d.file.Close()
}

// read waits for output until finish is called. From then on it takes only what the pipe already holds.
func read(pipe *os.File, buffer []byte) int {
	n, err := pipe.Read(buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n
	}
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	return n
}

// finish copies the last of the output. It does not wait for the pipes to close, since a stray process may hold them.
func (o *output) finish() error {
	for _, r := range o.readers {
		_ = r.SetReadDeadline(time.Now())
	}
	return errors.Join(<-o.copied, <-o.copied)
}
