package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/keys"
)

const (
	// maxPending bounds the requests that wait for an answer on stdio. Past it, reading pauses.
	maxPending = 4 * maxAgentCalls
	// lastAnswers is how long requests may still finish after the input ends.
	lastAnswers = 2 * time.Second
)

// Options says which broker a stdio gateway serves, and as whom.
type Options struct {
	Socket string
	Agent  string
	// KeyFile may be absent. It is read for each connection, and a change to it makes a new one.
	KeyFile string
	Version string
}

// RunStdio serves MCP until in ends or ctx is done. It needs no broker to
// start or to list tools, and connects to one whenever a call needs it.
func RunStdio(ctx context.Context, in io.Reader, out io.Writer, o Options) error {
	if err := keys.CheckAgentName(o.Agent); err != nil {
		return err
	}
	broker := newRelay(o)
	defer broker.close()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	s := &stdio{out: out, done: reading.Done(), stop: stop, requests: make(chan *jsonrpc.Request),
		slots: make(chan struct{}, maxPending), pending: map[jsonrpc.ID]bool{}}
	go s.readLines(in)
	// The session ends through Read, which also cancels the calls in flight.
	ended := make(chan error, 1)
	go func() { ended <- newServer(o.Version, broker.call).Run(context.WithoutCancel(ctx), s) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done(): // even if a write is stuck on a host that does not read
		return nil
	}
}

// stdio is MCP's line transport. Unlike the SDK's, it answers a bad line and goes on.
type stdio struct {
	done     <-chan struct{}
	stop     func()
	requests chan *jsonrpc.Request
	slots    chan struct{} // one for each pending request

	mu      sync.Mutex
	out     io.Writer
	pending map[jsonrpc.ID]bool
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) { return s, nil }

func (s *stdio) SessionID() string { return "" }

func (s *stdio) Close() error {
	s.stop()
	return nil
}

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case request := <-s.requests:
		return request, nil
	case <-s.done:
		return nil, io.EOF
	}
}

func (s *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	r, ok := message.(*jsonrpc.Response)
	if !ok {
		return nil // this server has nothing to ask or announce
	}
	if r.Error != nil {
		r = &jsonrpc.Response{ID: r.ID, Error: fixedError(r.Error)}
	}
	line, err := jsonrpc.EncodeMessage(r)
	if err != nil {
		return err
	}
	if s.setPending(r.ID, false) {
		defer func() { <-s.slots }()
	}
	return s.writeLine(line)
}

func (s *stdio) writeLine(line []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.out.Write(append(line, '\n'))
	return err
}

// setPending reports whether it changed anything.
func (s *stdio) setPending(id jsonrpc.ID, pending bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.pending[id]
	if pending {
		s.pending[id] = true
	} else {
		delete(s.pending, id)
	}
	return was != pending
}

func (s *stdio) readLines(in io.Reader) {
	defer s.stop()
	lines := bufio.NewReaderSize(in, maxMessage+len("\r\n"))
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			s.refuse(response{ID: leadingID(line), Error: errTooLarge})
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = lines.ReadSlice('\n')
			}
		} else if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			s.take(bytes.Clone(line))
		}
		if err != nil {
			s.awaitAnswers()
			return
		}
	}
}

// take hands one line to the SDK, or answers it.
func (s *stdio) take(line []byte) {
	e, problem := openEnvelope(line)
	switch {
	case problem != nil:
		s.refuse(response{ID: e.id, Error: problem})
	case e.request == nil:
	case e.id == nil:
		send(s.requests, e.request, s.done)
	case !s.setPending(e.request.ID, true):
		s.refuse(response{Error: errIDInUse}) // with its id, it would pass for the first request's answer
	case send(s.slots, struct{}{}, s.done):
		send(s.requests, e.request, s.done)
	}
}

func (s *stdio) refuse(r response) {
	if s.writeLine(r.encode()) != nil {
		s.stop()
	}
}

// awaitAnswers lets a script that pipes in its requests and closes still read the replies.
func (s *stdio) awaitAnswers() {
	defer time.AfterFunc(lastAnswers, s.stop).Stop()
	for range maxPending {
		send(s.slots, struct{}{}, s.done)
	}
}

func send[T any](to chan<- T, value T, done <-chan struct{}) bool {
	select {
	case to <- value:
		return true
	case <-done:
		return false
	}
}
