package server_test

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"glados-agent/internal/glados"
	"glados-agent/internal/server"
	"glados-agent/keys"
)

const (
	someID = "0123456789abcdef01234567"
	secret = "content-of-a-result"
)

// faultyStore fails in the ways that a real one can only be made to by a bug.
type faultyStore struct {
	server.Store
	fail   func() error
	output io.Reader
	size   int64
}

func (s faultyStore) Get(context.Context, glados.User, string) (glados.Experiment, error) {
	return glados.Experiment{}, s.fail()
}

func (s faultyStore) Start(context.Context, glados.User, string) error { return s.fail() }

func (s faultyStore) Open(context.Context, glados.User, string, glados.Kind) (io.ReadCloser, int64, error) {
	return io.NopCloser(s.output), s.size, nil
}

func (faultyStore) PutFile(_ context.Context, _ glados.User, name string, content io.Reader) (glados.File, error) {
	_, err := io.Copy(io.Discard, content)
	return glados.File{ID: someID, Name: name}, err
}

func TestAStoresWordsAndPanicsStayInside(t *testing.T) {
	for _, fail := range []func() error{func() error { return errors.New(secret) }, func() error { panic(secret) }} {
		for route, problem := range map[string]glados.Problem{glados.RouteStatus: glados.ErrUnavailable, glados.RouteStart + someID: glados.ErrUnknown} {
			w := httptest.NewRecorder()
			server.Unguarded(faultyStore{fail: fail}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, route, strings.NewReader(`{"eid":"`+someID+`"}`)))
			if w.Header().Get(glados.HeaderError) != string(problem) || strings.Contains(w.Body.String(), secret) {
				t.Errorf("%s: %v %s", route, w.Header(), w.Body)
			}
		}
	}
}

func TestAPartOfAnOutputNeverPassesForTheWhole(t *testing.T) {
	for name, store := range map[string]faultyStore{
		"failed": {output: io.MultiReader(strings.NewReader("part"), iotest.ErrReader(errors.New(secret))), size: -1},
		"short":  {output: strings.NewReader("part"), size: 100},
	} {
		web := httptest.NewTLSServer(server.Unguarded(store))
		defer web.Close()
		client := must(glados.New(glados.Config{
			URL: web.URL, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
			Token: func(context.Context) (keys.Secret, error) { return keys.NewSecret("a-token"), nil },
		}))
		if got, err := download(t, client, someID, glados.Results); err == nil {
			t.Errorf("%s: got %q and no error", name, got)
		}
	}
}

// zeros never ends.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestUploadLimit(t *testing.T) {
	for size, status := range map[int64]int{glados.MaxUpload: http.StatusOK, glados.MaxUpload + 1: http.StatusBadRequest} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, glados.RouteUpload, io.MultiReader(
			strings.NewReader("--b\r\nContent-Disposition: form-data; name=file; filename=a.zip\r\n\r\n"), io.LimitReader(zeros{}, size), strings.NewReader("\r\n--b--\r\n")))
		r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
		if server.Unguarded(faultyStore{}).ServeHTTP(w, r); w.Code != status {
			t.Errorf("%d bytes: %d %s", size, w.Code, w.Body)
		}
	}
}
