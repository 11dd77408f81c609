package glados_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
	"glados-agent/keys"
)

const (
	someID = "0123456789abcdef01234567"
	marker = stocktest.Marker

	sweep = `name: sum
hyperparameters: [{name: x, type: integer, default: -1, min: 1, max: 3, step: 1, useDefault: false}]
trialResult: out.csv
experimentExecutable: main.py
timeout: 60
sendEmail: false
scatter: false
scatterIndVar: ''
scatterDepVar: ''
dumbTextArea: ''
configFileFormat: ini
`
	program = `import configparser, sys
c = configparser.ConfigParser()
c.read(sys.argv[1])
open("out.csv", "w").write(f"square\n{int(c['DEFAULT']['x']) ** 2}\n")
`
)

func bundle() *io.SectionReader {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	check(errors.Join(w.AddFS(fstest.MapFS{"main.py": {Data: []byte(program)}}), w.Close()))
	return section(data.String())
}

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

// method is one of the client's, called on an experiment.
type method struct {
	name, route string
	once        bool // must never be sent twice
	own         bool // stock GLADOS lacks it
	call        func(ctx context.Context, c *glados.Client, id string) (any, error)
}

var methods = []method{
	{name: "User", route: glados.RouteTokenAuth, call: func(ctx context.Context, c *glados.Client, _ string) (any, error) { return c.User(ctx) }},
	{name: "Upload", route: glados.RouteUpload, call: func(ctx context.Context, c *glados.Client, _ string) (any, error) {
		return c.Upload(ctx, "a.zip", bundle())
	}},
	{name: "Submit", route: glados.RouteSubmit, once: true, call: func(ctx context.Context, c *glados.Client, _ string) (any, error) {
		return c.Submit(ctx, someID, []byte(sweep))
	}},
	{name: "Start", route: glados.RouteStart, once: true, call: func(ctx context.Context, c *glados.Client, _ string) (any, error) {
		return nil, c.Start(ctx, someID)
	}},
	{name: "List", route: glados.RouteQuery, call: func(ctx context.Context, c *glados.Client, _ string) (any, error) {
		return c.List(ctx, glados.AllTitles)
	}},
	{name: "Get", route: glados.RouteQuery, call: func(ctx context.Context, c *glados.Client, id string) (any, error) { return c.Get(ctx, id, 0) }},
	downloading(glados.Results), downloading(glados.Logs), downloading(glados.Archive),
	{name: "Update", route: glados.RouteUpdate, once: true, own: true, call: func(ctx context.Context, c *glados.Client, id string) (any, error) {
		return nil, c.Update(ctx, id, glados.Change{Name: new("other")})
	}},
	{name: "Cancel", route: glados.RouteCancel, once: true, own: true, call: func(ctx context.Context, c *glados.Client, id string) (any, error) {
		return nil, c.Cancel(ctx, id)
	}},
	{name: "Delete", route: glados.RouteDelete, once: true, own: true, call: func(ctx context.Context, c *glados.Client, id string) (any, error) {
		return nil, c.Delete(ctx, id)
	}},
	{name: "SendHead", route: glados.RouteHead, own: true, call: func(ctx context.Context, c *glados.Client, _ string) (any, error) {
		return c.SendHead(ctx, glados.Head{Log: "ab", Seq: 1, MAC: "cd"})
	}},
}

func downloading(kind glados.Kind) method {
	return method{name: string(kind), route: kind.Route(), call: func(ctx context.Context, c *glados.Client, id string) (any, error) {
		return fetch(ctx, c, id, kind)
	}}
}

func fetch(ctx context.Context, c *glados.Client, id string, kind glados.Kind) (string, error) {
	body, _, err := c.Download(ctx, id, kind)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

// inDoubt is the method's Problem when the request was sent and no good answer came.
func (m method) inDoubt() glados.Problem {
	if m.once {
		return glados.ErrUnknown
	}
	return glados.ErrUnavailable
}

// scene is a stand-in with one finished experiment.
type scene struct {
	*stocktest.Server
	client *glados.Client
	id     string
}

func newScene(tb testing.TB) scene {
	s := stocktest.Start(tb)
	output := stocktest.Bytes("the output")
	id := s.Add(stocktest.Experiment{
		Experiment: glados.Experiment{Name: "done", Tags: []string{"a"}, StartedOn: 5, Current: 2, Total: 2},
		Outputs:    stocktest.Outputs{glados.Results: output, glados.Logs: output, glados.Archive: output},
	})
	return scene{s, s.Client(stocktest.Token), id}
}

// forEachMethod gives each method a scene of its own. try calls it, and fails the test if a marker or the token comes back.
func forEachMethod(t *testing.T, test func(t *testing.T, s scene, m method, try func() error)) {
	for _, m := range methods {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			test(t, s, m, func() error {
				t.Helper()
				result, err := m.call(t.Context(), s.client, s.id)
				if all := fmt.Sprintf("%+v %+v", result, err); strings.Contains(all, marker) || strings.Contains(all, stocktest.Token) {
					t.Errorf("leaked: %s", all)
				}
				return err
			})
		})
	}
}

func answering(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answeringRaw writes the bytes in place of an HTTP response, and hangs up.
func answeringRaw(response string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		check(err)
		defer conn.Close()
		_, _ = io.WriteString(conn, response)
	}
}

func clientOf(url string, ca []byte) *glados.Client {
	return get(glados.New(glados.Config{URL: url, CA: ca, Token: func(context.Context) (keys.Secret, error) {
		return keys.NewSecret(stocktest.Token), nil
	}}))
}

// wantProblem checks the one Problem that callers will see; "" is success.
func wantProblem(t *testing.T, err error, want glados.Problem) {
	t.Helper()
	if got, _ := errors.AsType[glados.Problem](err); got != want || want == "" && err != nil {
		t.Errorf("got %v, want %q", err, want)
	}
}

func wantRequests(t *testing.T, s *stocktest.Server, want int) {
	t.Helper()
	if got := len(s.Requests("")); got != want {
		t.Errorf("%d requests, want %d", got, want)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	check(err)
	return value
}
