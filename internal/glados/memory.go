package glados

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
)

// errPanic stands for a handler's panic, whose value may hold content (S-5).
var errPanic = errors.New("the handler failed part way")

// InMemory returns a client that calls the handler directly, with no port and no token.
// The handler must return when its request's context is done.
func InMemory(h http.Handler) *Client {
	return &Client{base: "http://embedded", pooled: memory{h}, fresh: memory{h}, patience: patience}
}

type memory struct{ handler http.Handler }

// RoundTrip serves a request on the caller's goroutine. Only a download, which must stream, gets its own.
func (m memory) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	switch request.URL.Path {
	case RouteResults, RouteLogs, RouteArchive:
		return m.stream(request)
	}
	var body bytes.Buffer
	w := &memoryWriter{header: http.Header{}, body: &body}
	if err := m.serve(w, request); err != nil {
		return nil, err
	}
	w.response.Body = io.NopCloser(&body)
	return w.response, nil
}

func (m memory) stream(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	reader, writer := io.Pipe()
	w := &memoryWriter{header: http.Header{}, body: writer, begun: make(chan struct{})}
	failed := make(chan error, 1)
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		err := m.serve(w, request)
		if err == nil {
			err = ctx.Err() // a handler that gave up has not sent everything
		}
		writer.CloseWithError(err)
		if w.response == nil {
			failed <- err
		}
	}()
	select {
	case <-w.begun:
		w.response.Body = reader
		return w.response, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (m memory) serve(w *memoryWriter, request *http.Request) (err error) {
	defer func() {
		if recover() != nil {
			err = errPanic
		}
	}()
	m.handler.ServeHTTP(w, request)
	w.WriteHeader(http.StatusOK)
	return nil
}

// memoryWriter is the handler's http.ResponseWriter.
type memoryWriter struct {
	header   http.Header
	body     io.Writer
	response *http.Response // once the header is written
	begun    chan struct{}  // closed then; nil unless streaming
}

func (w *memoryWriter) Header() http.Header { return w.header }

func (w *memoryWriter) WriteHeader(status int) {
	if w.response != nil {
		return
	}
	w.response = &http.Response{StatusCode: status, Header: w.header}
	if w.begun == nil {
		return
	}
	w.response.Header = w.header.Clone()
	var err error
	if w.response.ContentLength, err = strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err != nil {
		w.response.ContentLength, w.response.TransferEncoding = -1, []string{"chunked"}
	}
	close(w.begun)
}

func (w *memoryWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}
