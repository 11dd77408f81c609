package server_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/testkit"
)

const program = `#!/usr/bin/env python3
import configparser, sys
config = configparser.ConfigParser()
config.read(sys.argv[1])
x = config.getint("DEFAULT", "x")
if x == 99:
    sys.exit("no good")
open("out.csv", "w").write(f"square\n{x * x}\n")
`

func sweep(from, to int) []byte {
	return fmt.Appendf(nil, `name: squares
trialResult: out.csv
timeout: 60
hyperparameters:
  - {name: x, type: integer, min: %d, max: %d, step: 1, default: -1, useDefault: false}
`, from, to)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want(tb testing.TB, what string, err, problem error) {
	tb.Helper()
	if !errors.Is(err, problem) {
		tb.Fatalf("%s: got %v, want %v", what, err, problem)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

// submit stores the program and an experiment of three trials.
func submit(tb testing.TB, c *glados.Client) (id, fileID string) {
	file := must(c.Upload(tb.Context(), "square.py", section(program)))
	return must(c.Submit(tb.Context(), file.ID, sweep(1, 3))), file.ID
}

func finish(tb testing.TB, c *glados.Client, id string) glados.Experiment {
	tb.Helper()
	want(tb, "start", c.Start(tb.Context(), id), nil)
	return must(c.Get(tb.Context(), id, 40*time.Second))
}

func download(tb testing.TB, c *glados.Client, id string, kind glados.Kind) (string, error) {
	body, _, err := c.Download(tb.Context(), id, kind)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

// mutations has a call of every route that changes something.
func mutations(tb testing.TB, c *glados.Client, id, fileID string) map[string]func() error {
	ctx := tb.Context()
	return map[string]func() error{
		"upload": func() error { return errorOf(c.Upload(ctx, "other.py", section("other"))) },
		"submit": func() error { return errorOf(c.Submit(ctx, fileID, sweep(1, 2))) },
		"start":  func() error { return c.Start(ctx, id) },
		"update": func() error { return c.Update(ctx, id, glados.Change{Name: new("changed")}) },
		"cancel": func() error { return c.Cancel(ctx, id) },
		"delete": func() error { return c.Delete(ctx, id) },
	}
}

// contents is the text of the collections, or else of all that a mutation could change.
func contents(tb testing.TB, d *servertest.Deployment, collections ...string) string {
	if collections == nil {
		collections = []string{"experiments", "fileBucket.files", "fileBucket.chunks", "resultsBucket.files", "users"}
	}
	var all []bson.Raw
	for _, name := range collections {
		var docs []bson.Raw
		want(tb, name, must(d.Mongo.DB.Collection(name).Find(tb.Context(), bson.M{})).All(tb.Context(), &docs), nil)
		all = append(all, docs...)
	}
	return fmt.Sprint(all)
}

func edit(tb testing.TB, d *servertest.Deployment, collection, id string, fields bson.M) {
	must(d.Mongo.DB.Collection(collection).UpdateByID(tb.Context(), must(bson.ObjectIDFromHex(id)), bson.M{"$set": fields}))
}

func awaitRecord(tb testing.TB, d *servertest.Deployment, action string, match func(remote.Record) bool) {
	tb.Helper()
	testkit.Eventually(tb, "a record of "+action, func() bool { return slices.ContainsFunc(d.Records(action), match) })
}

// web sends requests as GLADOS's own CLI does, with no header of ours.
type web struct {
	*http.Client
	url string
}

func newWeb(d *servertest.Deployment, r *servertest.Replica) web {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(d.CA)
	return web{&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 200}}, r.URL}
}

type answer struct {
	status  int
	problem glados.Problem
	body    string
	header  http.Header
}

func (w web) send(route, contentType string, body io.Reader) answer {
	response, err := w.Post(w.url+route, contentType, body)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	return answer{response.StatusCode, glados.Problem(response.Header.Get(glados.HeaderError)), string(must(io.ReadAll(response.Body))), response.Header}
}

func (w web) json(route, format string, args ...any) answer {
	return w.send(route, "application/json", strings.NewReader(fmt.Sprintf(format, args...)))
}

func (w web) form(route, token, fileID, name, content string) answer {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_, _ = form.WriteField("userToken", token), form.WriteField("execFileID", fileID)
	must(io.WriteString(must(form.CreateFormFile("file", name)), content))
	form.Close()
	return w.send(route, form.FormDataContentType(), &body)
}

// everyRoute makes a well-formed request to each route that takes a token.
func (w web) everyRoute(token, id, fileID string) map[string]answer {
	answers := map[string]answer{
		glados.RouteUpload: w.form(glados.RouteUpload, token, "", "new.py", "new"),
		glados.RouteSubmit: w.form(glados.RouteSubmit, token, fileID, "manifest.yml", string(sweep(1, 2))),
	}
	for _, route := range []string{glados.RouteTokenAuth, glados.RouteStart + id, glados.RouteQuery, glados.RouteStatus, glados.RouteResults,
		glados.RouteLogs, glados.RouteArchive, glados.RouteUpdate, glados.RouteCancel, glados.RouteDelete, glados.RouteHead} {
		answers[route] = w.json(route, `{"token":%q,"eid":%q,"expID":%[2]q,"change":{"name":"x"},"head":{"log":"ab","seq":1,"mac":"cd"}}`, token, id)
	}
	return answers
}
