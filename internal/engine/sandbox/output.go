package sandbox

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// output copies a trial's stdout and stderr to their files, or to memory if they have none, up to a limit.
type output struct {
	child     []*os.File // the trial's stdin, stdout and stderr
	readers   []*os.File
	memory    [2][]byte
	remaining atomic.Int64
	full      chan struct{} // gets a value when the limit is passed or a write fails
	copied    chan error
}

func captureOutput(t Trial, limit int64) (*output, error) {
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
			err := o.copy(path, &o.memory[i], r)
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

func (o *output) copy(path string, memory *[]byte, pipe *os.File) (err error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	var file *os.File
	for err == nil {
		n := read(pipe, buffer[:])
		if n <= 0 || o.remaining.Add(int64(-n)) < 0 {
			break
		}
		if path == "" {
			*memory = append(*memory, buffer[:n]...)
			continue
		}
		if file == nil {
			if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
				return err
			}
		}
		_, err = file.Write(buffer[:n])
	}
	if file == nil {
		return nil
	}
	return errors.Join(err, file.Close())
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
