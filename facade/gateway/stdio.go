package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/tools"
)

const (
	// maxPending bounds the requests that wait for an answer on stdio. Past it, reading pauses.
	maxPending = 4 * maxAgentCalls
	// lastAnswers is how long requests may still finish after the input ends.
	lastAnswers = 2 * time.Second
)

// stdio is MCP's line transport. Unlike the SDK's, it answers a bad line and goes on.
type stdio struct {
	info     Info
	call     callFunc
	ctx      context.Context // ends with the session
	stop     func()
	requests chan *jsonrpc.Request
	slots    chan struct{} // one for each pending request
	pending  sync.Map      // a request's jsonrpc.ID to its context.CancelFunc
	greeted  atomic.Bool   // the SDK has let a call through, so the handshake is done

	writing sync.Mutex
	out     io.Writer
}

func (s *stdio) callFromSDK(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
	s.greeted.Store(true)
	return s.call(ctx, tool, arguments)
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
	case <-s.ctx.Done():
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
	s.answer(r.ID, line)
	return nil
}

// answer ends a pending request.
func (s *stdio) answer(id jsonrpc.ID, line []byte) {
	if cancel, pending := s.pending.LoadAndDelete(id); pending {
		cancel.(context.CancelFunc)()
		defer func() { <-s.slots }()
	}
	s.writeLine(line)
}

// writeLine ends the session if the host has gone.
func (s *stdio) writeLine(line []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := s.out.Write(append(line, '\n')); err != nil {
		s.stop()
	}
}

func (s *stdio) readLines(in io.Reader) {
	defer s.stop()
	lines := bufio.NewReaderSize(in, maxMessage+len("\r\n"))
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			s.writeLine(response{ID: leadingID(line), Error: errTooLarge}.encode())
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

func (s *stdio) take(line []byte) {
	e, problem := openEnvelope(line)
	switch {
	case problem != nil:
		s.writeLine(response{ID: e.id, Error: problem}.encode())
	case e.request == nil:
	case e.id == nil:
		s.notify(e)
	default:
		s.begin(e)
	}
}

func (s *stdio) notify(e envelope) {
	id, _ := readID(e.params["requestId"])
	if cancel, pending := s.pending.Load(id); pending && e.request.Method == methodCancel {
		cancel.(context.CancelFunc)()
	}
	send(s.requests, e.request, s.ctx.Done())
}

// begin starts on a request's answer: directly for a plain call, and otherwise in the SDK.
func (s *stdio) begin(e envelope) {
	ctx, cancel := context.WithCancel(s.ctx)
	if _, inUse := s.pending.LoadOrStore(e.request.ID, cancel); inUse {
		cancel()
		s.writeLine(response{Error: errIDInUse}.encode()) // with its id, it would pass for the first request's answer
		return
	}
	if !send(s.slots, struct{}{}, ctx.Done()) {
		return
	}
	if plain := e.plainCall(s.info.Catalog); plain != nil && s.greeted.Load() {
		go func() { s.answer(e.request.ID, plain.answer(ctx, s.info.Version, s.call)) }()
	} else {
		send(s.requests, e.request, ctx.Done())
	}
}

// awaitAnswers lets a script that pipes in its requests and closes still read the replies.
func (s *stdio) awaitAnswers() {
	defer time.AfterFunc(lastAnswers, s.stop).Stop()
	for range maxPending {
		send(s.slots, struct{}{}, s.ctx.Done())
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
