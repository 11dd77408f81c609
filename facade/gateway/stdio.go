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
	info    Info
	call    callFunc
	ctx     context.Context // ends with the session
	stop    func()
	slots   chan struct{} // one for each pending request
	pending sync.Map      // a request's jsonrpc.ID to its *pendingRequest
	greeted atomic.Bool   // the SDK has let a call through, so the handshake is done

	// The SDK refuses initialize in a session that has had a stateless request, such as
	// the server/discover with which a client probes. So each kind has a session of its own.
	stateless, handshake *sdkSession
	// Only the reading goroutine uses these.
	shookHands, takesBatches bool

	writing sync.Mutex
	out     io.Writer
}

// pendingRequest is a request that waits for its answer.
type pendingRequest struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   answerFunc
}

func (s *stdio) callFromSDK(ctx context.Context, tool string, arguments []byte) ([]byte, *tools.Failure) {
	s.greeted.Store(true)
	return s.call(ctx, tool, arguments)
}

// answer ends a pending request. One that the client cancelled gets no answer.
func (s *stdio) answer(id jsonrpc.ID, line []byte) {
	value, ok := s.pending.LoadAndDelete(id)
	if !ok {
		return
	}
	p := value.(*pendingRequest)
	if p.cancel(nil); wasCancelled(p.ctx) {
		line = nil
	}
	p.done(line)
	<-s.slots
}

// writeLine writes nothing for nil. It ends the session if the host has gone.
func (s *stdio) writeLine(line []byte) {
	if line == nil {
		return
	}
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
			s.takeLine(bytes.Clone(line))
		}
		if err != nil {
			s.awaitAnswers()
			return
		}
	}
}

func (s *stdio) takeLine(line []byte) {
	m := openMessage(line)
	if m.problem == errBatch && s.takesBatches {
		if batch := openBatch(line); batch != nil {
			done := collect(len(batch), s.writeLine)
			for _, m := range batch {
				s.take(m, done)
			}
			return
		}
	}
	s.take(m, s.writeLine)
}

// take calls done once, now or later.
func (s *stdio) take(m message, done answerFunc) {
	switch {
	case m.problem != nil:
		done(response{ID: m.id, Error: m.problem}.encode())
	case m.request == nil:
		done(nil)
	case m.id == nil:
		s.notify(m.envelope)
		done(nil)
	default:
		s.begin(m.envelope, done)
	}
}

func (s *stdio) notify(e envelope) {
	if id, ok := e.cancels(); ok {
		if p, pending := s.pending.Load(id); pending {
			p.(*pendingRequest).cancel(errCancelled)
		}
		s.stateless.pass(e.request)
	}
	s.handshake.pass(e.request)
}

// begin starts on a request's answer: directly for a plain call, and otherwise in the SDK.
func (s *stdio) begin(e envelope, done answerFunc) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	if _, inUse := s.pending.LoadOrStore(e.request.ID, &pendingRequest{ctx, cancel, done}); inUse {
		cancel(nil)
		done(response{Error: errIDInUse}.encode()) // with its id, it would pass for the first request's answer
		return
	}
	if !send(s.slots, struct{}{}, ctx.Done()) {
		return
	}
	if plain := e.plainCall(s.info.Catalog); plain != nil && s.greeted.Load() {
		go func() { s.answer(e.request.ID, plain.answer(ctx, s.info.Version, s.call)) }()
		return
	}
	if e.request.Method == methodInitialize && !e.stateless() {
		version := text(e.params["protocolVersion"])
		s.shookHands, s.takesBatches = true, s.takesBatches || version == "2025-03-26" || version == "2024-11-05"
	}
	if s.shookHands && !e.stateless() {
		s.handshake.pass(e.request)
	} else {
		s.stateless.pass(e.request)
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
