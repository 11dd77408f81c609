package server_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

const squares = "Experiment Run,square,x\n0,1,1\n1,4,2\n2,9,3\n"

func TestJobAcrossTwoReplicas(t *testing.T) {
	d := servertest.New(t)
	one, two := d.Start(), d.Start()
	a, b, ctx := one.Client(d.Alice.Token), two.Client(d.Alice.Token), glados.WithAgent(t.Context(), "claude")

	file := must(a.Upload(ctx, "square.py", section(program)))
	id := must(b.Submit(ctx, file.ID, sweep(1, 3)))
	want(t, "early results", errorOf(download(t, a, id, glados.Results)), glados.ErrNotAvailable)
	var starts errgroup.Group
	for range 8 {
		starts.Go(func() error { return a.Start(ctx, id) })
		starts.Go(func() error { return b.Start(ctx, id) })
	}
	want(t, "starts", starts.Wait(), nil)
	if row := finish(t, b, id); row.Status != glados.Completed || row.Current != 3 || row.Total != 3 || d.Backend.Starts(id) != 1 {
		t.Fatalf("after %d starts: %+v", d.Backend.Starts(id), row)
	}
	for kind, part := range map[glados.Kind]string{glados.Results: squares, glados.Logs: "Running Trial 2", glados.Archive: "configFiles/2.ini"} {
		if got := must(download(t, a, id, kind)); !strings.Contains(got, part) {
			t.Errorf("%s: %q", kind, got)
		}
	}
	want(t, "update", a.Update(ctx, id, glados.Change{Name: new("$status"), Tags: &[]string{"a"}}), nil)
	if rows := must(b.List(ctx, "$status")); len(rows) != 1 || !slices.Equal(rows[0].Tags, []string{"a"}) {
		t.Errorf("renamed: %+v", rows)
	}
	want(t, "cancel after the end", b.Cancel(ctx, id), glados.ErrConflict)
	want(t, "delete", b.Delete(ctx, id), nil)
	if left := contents(t, d, "experiments", "resultsBucket.files", "resultsBucket.chunks", "zipsBucket.chunks", "logsBucket.chunks"); left != "[]" {
		t.Errorf("left after delete: %s", left)
	}
	for action, result := range map[string]remote.Result{"upload": remote.Success, "submit": remote.Success, "start": remote.Success,
		"update": remote.Success, "cancel": remote.Failure, "delete": remote.Success} {
		wantIntentAndOutcome(t, d, action, result)
	}
	one.Stop()
	two.Stop()
	if len(d.Records("download_results")) != 2 || len(d.Records(remote.ActionStop)) != 2 || d.Records(remote.ActionDegraded) != nil {
		t.Errorf("records: %+v", d.Records(""))
	}
	everything := contents(t, d, remote.Collection) + one.Stderr.String() + two.Stderr.String()
	if testkit.Needle(d.Alice.Token).In([]byte(everything)) || strings.Contains(everything, "square") {
		t.Errorf("a token or content was written down: %s", everything)
	}
}

func wantIntentAndOutcome(t *testing.T, d *servertest.Deployment, action string, result remote.Result) {
	t.Helper()
	records := d.Records(action)
	intent := records[0]
	isOutcome := func(r remote.Record) bool { return r.EventID == intent.EventID && r.Result == result }
	if intent.Result != remote.Pending || intent.UserID != d.Alice.ID || intent.Agent != "claude" || !slices.ContainsFunc(records, isOutcome) {
		t.Errorf("%s: %+v", action, records)
	}
}

func TestIntentPrecedesTheAct(t *testing.T) {
	d := servertest.New(t)
	c := d.Start().Client(d.Alice.Token)
	id, _ := submit(t, c)
	seen := make(chan []remote.Record, 1)
	d.Backend.Intercept(func(http.ResponseWriter, *http.Request) { seen <- d.Records("start") })
	want(t, "start", c.Start(t.Context(), id), nil)
	if records := <-seen; len(records) != 1 || records[0].Result != remote.Pending || records[0].ExperimentID != id {
		t.Errorf("when the backend was called, the log held %+v", records)
	}
}

func TestResultsOfARunWithAFailedTrial(t *testing.T) {
	d := servertest.New(t)
	c := d.Start().Client(d.Alice.Token)
	_, fileID := submit(t, c)
	id := must(c.Submit(t.Context(), fileID, sweep(98, 100)))
	finish(t, c, id)
	if got := must(download(t, c, id, glados.Results)); got != "Experiment Run,square,x\n0,9604,98\n2,10000,100\n" || !strings.Contains(contents(t, d), `"fails"`) {
		t.Errorf("results: %q", got)
	}
}

func TestCancel(t *testing.T) {
	d := servertest.New(t)
	c, ctx := d.Start().Client(d.Alice.Token), t.Context()
	running, _ := submit(t, c)
	unstarted, _ := submit(t, c)
	crashed, _ := submit(t, c)
	defer d.Backend.Trials.Hold(stocktest.Working)()
	want(t, "start", c.Start(ctx, running), nil)
	testkit.Eventually(t, "the run", func() bool { return must(c.Get(ctx, running, 0)).Status == glados.Running })
	edit(t, d, "experiments", crashed, bson.M{"status": glados.Running})

	want(t, "delete while running", c.Delete(ctx, running), glados.ErrConflict)
	d.Backend.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	want(t, "cancel with no backend", c.Cancel(ctx, running), glados.ErrUnavailable)
	d.Backend.Intercept(nil)
	for _, id := range []string{running, unstarted, crashed} {
		want(t, "cancel", c.Cancel(ctx, id), nil)
		if row := must(c.Get(ctx, id, 0)); row.Status != glados.Cancelled || d.Backend.HasJob(id) {
			t.Errorf("after cancel: %+v", row)
		}
	}
	want(t, "start after cancel", c.Start(ctx, unstarted), glados.ErrConflict)
}

func TestStartWhenTheBackendFails(t *testing.T) {
	d := servertest.New(t)
	c, ctx := d.Start().Client(d.Alice.Token), t.Context()
	id, _ := submit(t, c)
	ageClaim := func(age time.Duration) {
		edit(t, d, "experiments", id, bson.M{"agentStart.atEpochMillis": time.Now().Add(-age).UnixMilli()})
	}
	d.Backend.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	want(t, "a refused start", c.Start(ctx, id), glados.ErrUnavailable)
	d.Backend.Intercept(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	want(t, "an unanswered start", c.Start(ctx, id), glados.ErrUnknown)
	d.Backend.Intercept(nil)
	ageClaim(time.Minute)
	want(t, "a start soon after", c.Start(ctx, id), glados.ErrUnknown)
	want(t, "delete while a job may exist", c.Delete(ctx, id), glados.ErrConflict)
	ageClaim(time.Hour)
	if row := finish(t, c, id); row.Status != glados.Completed || d.Backend.Starts(id) != 1 {
		t.Errorf("after %d starts: %+v", d.Backend.Starts(id), row)
	}
	d.Backend.Close()
	id, _ = submit(t, c)
	want(t, "start with no backend", c.Start(ctx, id), glados.ErrUnavailable)
	want(t, "delete of what never started", c.Delete(ctx, id), nil)
}

func TestACancelOutlastsItsRunner(t *testing.T) {
	d := servertest.New(t)
	c, ctx := d.StartBinary().Client(d.Alice.Token), t.Context()
	id, _ := submit(t, c)
	d.Backend.OutliveCancels()
	release := d.Backend.Trials.Hold(stocktest.Working)
	want(t, "start", c.Start(ctx, id), nil)
	testkit.Eventually(t, "the run", func() bool { return must(c.Get(ctx, id, 0)).Status == glados.Running })
	want(t, "cancel", c.Cancel(ctx, id), nil)
	release()
	testkit.Eventually(t, "the runner's end", func() bool { return strings.Contains(contents(t, d, "experiments"), "COMPLETED") })
	if row, rows := must(c.Get(ctx, id, 0)), must(c.List(ctx, "*")); row.Status != glados.Cancelled || rows[0].Status != glados.Cancelled {
		t.Errorf("got %+v and %+v", row, rows)
	}
	want(t, "delete", c.Delete(ctx, id), nil)
}

func TestADroppedStartIsSentAgain(t *testing.T) {
	d := servertest.New(t)
	c, ctx := d.StartBinary().Client(d.Alice.Token), t.Context()
	d.Start()
	dropped := func() string {
		id, _ := submit(t, c)
		want(t, "start", c.Start(ctx, id), nil)
		return id
	}
	age := func(id string, age time.Duration, resends int32) {
		edit(t, d, "experiments", id, bson.M{"agentStart.atEpochMillis": time.Now().Add(-age).UnixMilli(), "agentStart.resends": resends})
	}
	d.Backend.RefuseJobs(true)
	unasked, old, hopeless, cancelled := dropped(), dropped(), dropped(), dropped()
	age(old, 24*time.Hour, 0)
	age(hopeless, time.Hour, 20)
	want(t, "a repeat that has never helped", c.Start(ctx, hopeless), glados.ErrUnknown)
	age(cancelled, time.Minute, 5)
	want(t, "cancel", c.Cancel(ctx, cancelled), nil)
	age(cancelled, time.Minute, 0)
	d.Backend.RefuseJobs(false)
	age(unasked, time.Minute, 0)
	if row := must(c.Get(ctx, unasked, 40*time.Second)); row.Status != glados.Completed || d.Backend.Starts(unasked) != 1 {
		t.Errorf("after %d starts: %+v", d.Backend.Starts(unasked), row)
	}
	if n := d.Backend.Starts(old) + d.Backend.Starts(hopeless) + d.Backend.Starts(cancelled); n != 0 {
		t.Errorf("%d jobs were made that no one waits for", n)
	}
	if row := finish(t, c, old); row.Status != glados.Completed {
		t.Errorf("after a repeat: %+v", row)
	}
}

func TestShutdownEndsWaits(t *testing.T) {
	d := servertest.New(t)
	r := d.Start()
	id, _ := submit(t, r.Client(d.Alice.Token))
	bob := d.AddUser("bob", "admin")
	edit(t, d, "experiments", id, bson.M{"sharedUsers": []string{bob.ID}})
	calls := d.Issuer.Calls()
	var wait errgroup.Group
	wait.Go(func() error { return errorOf(r.Client(bob.Token).Get(t.Context(), id, time.Minute)) })
	testkit.Eventually(t, "the wait to arrive", func() bool { return d.Issuer.Calls() > calls })
	r.Stop()
	want(t, "the wait", wait.Wait(), nil)
}

// The requests and the replies' shapes are those recorded from GLADOS's CLI and server.
func TestStockCLI(t *testing.T) {
	d := servertest.New(t)
	w, token := newWeb(d, d.Start()), d.Alice.Token
	match := func(a answer, status int, pattern string) string {
		t.Helper()
		found := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "%", `([\w ]+)`)).FindStringSubmatch(a.body)
		if found == nil || a.status != status {
			t.Fatalf("got %+v, want %d %s", a, status, pattern)
		}
		return found[len(found)-1]
	}
	match(w.json("/"+glados.RouteTokenAuth, `{"token":%q,"new":1}`, token), 200, `{"_id":"`+d.Alice.ID+`","name":"alice"`)
	match(w.json(glados.RouteQuery, `{"token":%q,"exp_title":"*"}`, token), 200, `{"success":true,"matches":[]}`)
	file := match(w.form(glados.RouteUpload, token, "", "a.py", program), 200, `{"message":"Upload successful","fileId":"%","fileName":"a.py","reuse":false}`)
	match(w.form(glados.RouteUpload, token, "", "b.py", program), 200, `{"message":"Reusing file in database!","fileId":"`+file+`","fileName":"a.py","reuse":true}`)
	id := match(w.form(glados.RouteSubmit, token, file, "manifest.yml", string(sweep(1, 3))), 200, `{"success":true,"expId":"%"}`)
	match(w.json(glados.RouteResults, `{"token":%q,"expID":%q}`, token, id), 404, `{"success":false,"error":"not_available","response":"not_done"`)
	match(w.json(glados.RouteStart+id, `{"id":%q}`, id), 401, `{"success":false,"error":"bad_token"`)
	match(w.json(glados.RouteStatus, `{"token":%q,"eid":%q}`, token, id), 200, `{"success":true,"status":"CREATED","current_permutation":0,"total_permutations":0}`)
	match(w.json(glados.RouteStart+id, `{"token":%q}`, token), 200, `{"response":{}}`)
	match(w.json(glados.RouteQuery, `{"token":%q,"eid":%q,"wait_seconds":40}`, token, id), 200,
		`{"success":true,"matches":[{"id":"%","name":"squares","tags":[],"status":"COMPLETED","started_on":%,"current_permutation":3,"total_permutations":3}]}`)
	results := w.json(glados.RouteResults, `{"token":%q,"expID":%q}`, token, id)
	match(results, 200, squares)
	if got := results.header.Get("Content-Disposition"); got != fmt.Sprintf(`attachment; filename="%s.csv"`, id) {
		t.Errorf("saved as %s", got)
	}
}

func TestHeadCatchesARollback(t *testing.T) {
	d := servertest.New(t)
	alice, bob := d.Start().Client(d.Alice.Token), d.Start().Client(d.AddUser("bob", "admin").Token)
	head := func(log string, seq uint64, mac string) glados.Head { return glados.Head{Log: log, Seq: seq, MAC: mac} }
	for i, step := range []struct {
		client     *glados.Client
		sent, held glados.Head
		rollbacks  int
	}{
		{alice, head("aa", 5, "m5"), glados.Head{}, 0},
		{alice, head("aa", 5, "m5"), head("aa", 5, "m5"), 0},
		{bob, head("aa", 99, "x"), glados.Head{}, 0},
		{alice, head("bb", 1, "m1"), glados.Head{}, 0},
		{alice, head("aa", 9, "m9"), head("aa", 5, "m5"), 0},
		{alice, head("aa", 7, "m7"), head("aa", 9, "m9"), 1},
		{alice, head("aa", 9, "fork"), head("aa", 9, "m9"), 2},
		{alice, head("aa", 9, "m9"), head("aa", 9, "m9"), 2},
	} {
		if held := must(step.client.SendHead(t.Context(), step.sent)); held != step.held || len(d.Records(remote.ActionRollback)) != step.rollbacks {
			t.Errorf("step %d: held %+v, rollbacks %+v", i, held, d.Records(remote.ActionRollback))
		}
	}
}
