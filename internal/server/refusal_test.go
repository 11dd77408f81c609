package server_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/testkit"
)

func TestEveryRouteChecksTokenUserAndRole(t *testing.T) {
	d := servertest.New(t)
	r := d.Start()
	id, fileID := submit(t, r.Client(d.Alice.Token))
	stranger := d.Issuer.Issue("no-glados-user")
	edit(t, d, "users", d.Alice.ID, bson.M{"role": "user"})
	before, w := contents(t, d), newWeb(d, r)
	refused := func(token string, status int, problem glados.Problem) {
		for route, a := range w.everyRoute(token, id, fileID) {
			if a.status != status || a.problem != problem {
				t.Errorf("%s, want %s: %+v", route, problem, a)
			}
		}
	}
	refused("", http.StatusUnauthorized, glados.ErrBadToken)
	refused("made-up", http.StatusUnauthorized, glados.ErrBadToken)
	refused("no-glados-user", http.StatusForbidden, glados.ErrDenied)
	refused(d.Alice.Token, http.StatusForbidden, glados.ErrDenied)
	d.Issuer.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	refused("unchecked", http.StatusTooManyRequests, glados.ErrRateLimited)
	d.Issuer.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	refused("unchecked", http.StatusServiceUnavailable, glados.ErrUnavailable)
	if contents(t, d) != before || d.Backend.Starts(id) != 0 {
		t.Error("a refused request changed something")
	}
	awaitRecord(t, d, "start", func(r remote.Record) bool { return r.Error == "bad_token" && r.ExperimentID == id })
	awaitRecord(t, d, "status", func(r remote.Record) bool { return r.Error == "denied" && r.UserID == d.Alice.ID })
	awaitRecord(t, d, "delete", func(r remote.Record) bool { return r.Error == "denied" && r.GitHubID == stranger })
}

func TestOwnership(t *testing.T) {
	d := servertest.New(t)
	r := d.Start()
	alice, bob, w := r.Client(d.Alice.Token), d.AddUser("bob", "admin"), newWeb(d, r)
	id, fileID := submit(t, alice)
	finish(t, alice, id)
	before := contents(t, d, "experiments", "resultsBucket.files")
	check := func(reads, changes glados.Problem, listed int) {
		t.Helper()
		answers := w.everyRoute(bob.Token, id, fileID)
		for route, problem := range map[string]glados.Problem{
			glados.RouteQuery: reads, glados.RouteStatus: reads, glados.RouteResults: reads, glados.RouteLogs: reads, glados.RouteArchive: reads,
			glados.RouteStart + id: changes, glados.RouteUpdate: changes, glados.RouteCancel: changes, glados.RouteDelete: changes,
			glados.RouteSubmit: glados.ErrNotFound,
		} {
			if answers[route].problem != problem {
				t.Errorf("%s, want %q: %+v", route, problem, answers[route])
			}
		}
		if rows := must(r.Client(bob.Token).List(t.Context(), glados.AllTitles)); len(rows) != listed {
			t.Errorf("listed: %+v", rows)
		}
	}
	check(glados.ErrNotFound, glados.ErrNotFound, 0)
	if contents(t, d, "experiments", "resultsBucket.files") != before {
		t.Error("a stranger changed something")
	}
	edit(t, d, "experiments", id, bson.M{"sharedUsers": []string{bob.ID}})
	check("", glados.ErrDenied, 1)
	r.Stop()
	for _, record := range d.Records("") {
		if record.UserID == bob.ID && record.Result == remote.Pending && record.Action != "upload" {
			t.Errorf("an intent was recorded before ownership was checked: %+v", record)
		}
	}
}

func TestMutationsNeverUseAnOldIntrospection(t *testing.T) {
	d := servertest.New(t)
	c := d.Start().Client(d.Alice.Token)
	id, fileID := submit(t, c)
	d.Issuer.Revoke(d.Alice.Token)
	want(t, "a read on the recent answer", errorOf(c.Get(t.Context(), id, 0)), nil)
	for name, mutate := range mutations(t, c, id, fileID) {
		want(t, name, mutate(), glados.ErrBadToken)
	}
	want(t, "a read once the revocation is known", errorOf(c.Get(t.Context(), id, 0)), glados.ErrBadToken)
}

func TestNoOneShadowsAProgram(t *testing.T) {
	d := servertest.New(t)
	r, ctx := d.Start(), t.Context()
	alice, bob := r.Client(d.Alice.Token), r.Client(d.AddUser("bob", "admin").Token)
	id, _ := submit(t, alice)
	stored := fmt.Sprintf("%x-square.py", sha256.Sum256([]byte(program)))
	other := strings.ReplaceAll(program, "x * x", "-1")
	must(bob.Upload(ctx, "square.py", section(other)))
	must(bob.Upload(ctx, stored, section(other+"\n")))
	if file := must(bob.Upload(ctx, "square.py", section(program))); file.Reuse {
		t.Error("one user was given another's file")
	}
	finish(t, alice, id)
	if got := must(download(t, alice, id, glados.Results)); got != squares {
		t.Errorf("another program ran: %q", got)
	}

	id, _ = submit(t, alice)
	// Stock GLADOS's upload route stores any name.
	must(d.Mongo.DB.GridFSBucket(options.GridFSBucket().SetName("fileBucket")).UploadFromStream(ctx, stored, strings.NewReader(other)))
	want(t, "start of a shadowed program", alice.Start(ctx, id), glados.ErrConflict)
	must(alice.Upload(ctx, "square.py", section(program)))
	finish(t, alice, id)
	if got := must(download(t, alice, id, glados.Results)); got != squares {
		t.Errorf("after a new upload: %q", got)
	}
}

func TestBadInput(t *testing.T) {
	d := servertest.New(t)
	r := d.Start()
	id, fileID := submit(t, r.Client(d.Alice.Token))
	w, token, before := newWeb(d, r), d.Alice.Token, contents(t, d)
	manifest := func(text string) answer { return w.form(glados.RouteSubmit, token, fileID, "manifest.yml", text) }
	change := func(text string) answer {
		return w.json(glados.RouteUpdate, `{"token":%q,"expID":%q,"change":%s}`, token, id, text)
	}
	cut := "--b\r\nContent-Disposition: form-data; name=userToken\r\n\r\n" + token +
		"\r\n--b\r\nContent-Disposition: form-data; name=file; filename=a.py\r\n\r\n" + strings.Repeat("x", 20<<20)
	for cause, a := range map[string]answer{
		"not a JSON object":    w.json(glados.RouteStatus, `{"token":%q,"eid":{"$ne":""}}`, token),
		"larger than 64 KiB":   w.json(glados.RouteStatus, `{"token":%q,"eid":%q}`, token, strings.Repeat("a", 70<<10)),
		"id is missing":        w.json(glados.RouteStatus, `{"token":%q}`, token),
		"exp_title is missing": w.json(glados.RouteQuery, `{"token":%q}`, token),
		"the head needs":       w.json(glados.RouteHead, `{"token":%q,"head":{"log":"a","seq":18446744073709551615,"mac":"a"}}`, token),
		"not a multipart form": w.json(glados.RouteUpload, `{}`),
		"the file is empty":    w.form(glados.RouteUpload, token, "", "a.py", ""),
		"plain file name":      w.form(glados.RouteUpload, token, "", "", "x"),
		"file was cut short":   w.send(glados.RouteUpload, "multipart/form-data; boundary=b", strings.NewReader(cut)),
		"trialResult":          manifest("name: x"),
		"larger than 1.0 MiB":  manifest(strings.Repeat("#", 1<<20+1)),
		"GLADOS":               manifest("name: x\ntrialResult: a.csv\nhyperparameters: [{name: x, type: float, min: 0.00001, max: 0.00003, step: 0.00001, default: -1, useDefault: false}]"),
		"neither a name":       change(`{}`),
		"one short line":       change(`{"name":"a\nb"}`),
		"too many tags":        change(`{"tags":[""]}`),
	} {
		if a.status != http.StatusBadRequest || a.problem != glados.ErrInvalid || !strings.Contains(a.body, cause) || strings.Contains(a.body, token) {
			t.Errorf("%s: %+v", cause, a)
		}
	}
	if contents(t, d) != before {
		t.Error("bad input left something behind")
	}
	edit(t, d, "users", d.Alice.ID, bson.M{"email": nil})
	if a := manifest(string(sweep(1, 2))); a.problem != glados.ErrDenied || !strings.Contains(a.body, "no email address") {
		t.Errorf("a user whom the runner rejects: %+v", a)
	}
}

func TestATokenInTheWrongFieldIsNotRecorded(t *testing.T) {
	d := servertest.New(t)
	r, token := d.Start(), d.Alice.Token
	newWeb(d, r).everyRoute(token, token, token)
	must(r.Client(token).User(glados.WithAgent(t.Context(), token)))
	r.Stop()
	if log := contents(t, d, remote.Collection); testkit.Needle(token).In([]byte(log)) || !strings.Contains(log, "not_found") {
		t.Errorf("the log: %s", log)
	}
}
