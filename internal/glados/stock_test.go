package glados_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
)

func TestTheMainJobRunsOnStock(t *testing.T) {
	s, ctx := stocktest.Start(t), t.Context()
	c := s.Client(stocktest.Token)
	storeLog := s.Hold(stocktest.BeforeLog)
	id := get(c.Submit(ctx, get(c.Upload(ctx, "a.zip", bundle())).ID, []byte(sweep)))
	_, err := fetch(ctx, c, id, glados.Results)
	wantProblem(t, err, glados.ErrNotAvailable)
	check(c.Start(ctx, id))
	for !get(c.Get(ctx, id, time.Minute)).Status.Ended() {
		time.Sleep(10 * time.Millisecond)
	}
	if got := get(fetch(ctx, c, id, glados.Results)); got != "Experiment Run,square,x\n0,1,1\n1,4,2\n2,9,3\n" {
		t.Errorf("results: %q", got)
	}
	_, err = fetch(ctx, c, id, glados.Logs)
	wantProblem(t, err, glados.ErrNotAvailable)
	storeLog()
	s.Settle()
	if log := get(fetch(ctx, c, id, glados.Logs)); !strings.Contains(log, "Trial 2") {
		t.Errorf("log: %q", log)
	}
	if archive := get(fetch(ctx, c, id, glados.Archive)); !strings.Contains(archive, "configFiles/2.ini") {
		t.Error("the archive lacks a config")
	}
	if got := s.Experiments()[0]; string(got.Manifest) != sweep || s.Starts(id) != 1 {
		t.Errorf("%d starts of %q", got.Starts, got.Manifest)
	}
}

func TestEachMethodSendsOneRequestWithTheTokenInBothPlaces(t *testing.T) {
	forEachMethod(t, func(t *testing.T, s scene, m method, _ func() error) {
		_, err := m.call(glados.WithAgent(t.Context(), "claude"), s.client, s.id)
		if m.own {
			wantProblem(t, err, glados.ErrUnsupported)
		} else {
			wantProblem(t, err, "")
		}
		wantRequests(t, s.Server, 1)
		r := s.Requests(m.route)[0]
		if r.Header.Get("Authorization") != "Bearer "+stocktest.Token || !bytes.Contains(r.Body, []byte(stocktest.Token)) || r.Header.Get(glados.HeaderAgent) != "claude" {
			t.Errorf("sent %v %s", r.Header, r.Body)
		}
	})
}

func TestArgumentsArriveUnchangedOrNotAtAll(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	const title = "a \"b\" <é> 0.10\\\u2028"
	s.Add(stocktest.Experiment{Experiment: glados.Experiment{Name: title}})
	_, err := s.client.List(ctx, "bad \xff")
	wantProblem(t, err, glados.ErrInvalid)
	for _, id := range []string{"", "../../cli/status", someID + "?x", strings.ToUpper(someID)} {
		_, getErr := s.client.Get(ctx, id, 0)
		_, submitErr := s.client.Submit(ctx, id, []byte(sweep))
		_, fetchErr := fetch(ctx, s.client, id, glados.Logs)
		for _, err := range []error{getErr, submitErr, fetchErr, s.client.Start(ctx, id), s.client.Delete(ctx, id)} {
			wantProblem(t, err, glados.ErrInvalid)
		}
	}
	for _, size := range []int64{0, glados.MaxUpload + 1} {
		_, err = s.client.Upload(ctx, "a.zip", io.NewSectionReader(nil, 0, size))
		wantProblem(t, err, glados.ErrInvalid)
	}
	_, err = fetch(ctx, s.client, s.id, "other")
	wantProblem(t, err, glados.ErrInvalid)
	wantRequests(t, s.Server, 0)
	if rows := get(s.client.List(ctx, title)); len(rows) != 1 || rows[0].Name != title {
		t.Errorf("got %+v", rows)
	}
}

func TestUserOutlastsTheFirstLogin(t *testing.T) {
	s := stocktest.Start(t)
	if user := get(s.Client("tok-noemail-new").User(t.Context())); user.ID == "" || user.Name != "noemail-new" || user.Email != "" {
		t.Errorf("got %+v", user)
	}
	wantRequests(t, s, 2)
	_, err := s.Client("bad").User(t.Context())
	wantProblem(t, err, glados.ErrUnverified)
	wantRequests(t, s, 3)
}

func TestStockFaults(t *testing.T) {
	for fault, want := range map[stocktest.Fault]map[string]glados.Problem{
		stocktest.RateLimited: {"User": glados.ErrUnverified, "List": glados.ErrUnverified, "Get": glados.ErrUnverified,
			"results": glados.ErrNotAvailable, "logs": glados.ErrNotAvailable, "archive": glados.ErrNotAvailable},
		stocktest.DatabaseDown: {"User": glados.ErrUnverified, "List": glados.ErrUnverified, "Get": glados.ErrUnverified,
			"Upload": glados.ErrUnavailable, "Submit": glados.ErrUnknown,
			"results": glados.ErrUnavailable, "logs": glados.ErrUnavailable, "archive": glados.ErrUnavailable},
		stocktest.BackendDown: {"Start": glados.ErrUnknown},
	} {
		forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
			s.Set(fault, true)
			s.Set(stocktest.Hostile, true)
			if err := try(); !m.own {
				wantProblem(t, err, want[m.name])
			}
			wantRequests(t, s.Server, 1)
		})
	}
}

func TestKnownBytesUnderAnotherNameAreAConflict(t *testing.T) {
	s := newScene(t)
	get(s.client.Upload(t.Context(), "old.zip", bundle()))
	if !get(s.client.Upload(t.Context(), "old.zip", bundle())).Reuse {
		t.Error("not reused")
	}
	_, err := s.client.Upload(t.Context(), "new.zip", bundle())
	wantProblem(t, err, glados.ErrConflict)
}

type unreadable struct{}

func (unreadable) ReadAt([]byte, int64) (int, error) { return 0, io.ErrNoProgress }

func TestAnUnreadableProgramIsNamedAsTheCause(t *testing.T) {
	s := newScene(t)
	embedded := glados.ClientOf(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		w.WriteHeader(http.StatusBadRequest)
	})
	for _, c := range []*glados.Client{s.client, embedded} {
		if _, err := c.Upload(t.Context(), "a.zip", io.NewSectionReader(unreadable{}, 0, 10)); !errors.Is(err, io.ErrNoProgress) {
			t.Error(err)
		}
	}
	wantRequests(t, s.Server, 0)
}

func TestGetFindsASharedExperimentAndNoOther(t *testing.T) {
	s := newScene(t)
	shared := s.Add(stocktest.Experiment{Owner: "bob", SharedWith: []string{stocktest.Login}})
	if got := get(s.client.Get(t.Context(), shared, 0)); got.ID != shared {
		t.Errorf("got %+v", got)
	}
	_, err := s.client.Get(t.Context(), someID, 0)
	wantProblem(t, err, glados.ErrNotFound)
}

func TestHealthTellsStockFromOursAndFromDown(t *testing.T) {
	s := newScene(t)
	if !get(s.client.Health(t.Context())).Stock() || s.Requests("")[0].Header.Get("Authorization") != "" {
		t.Error("not stock, or a token was sent")
	}
	s.Intercept(glados.RouteHealth, answering(http.StatusOK, "application/json", `{"glados_agent_protocol":1,"remote_audit":true}`))
	if got := get(s.client.Health(t.Context())); got != (glados.Health{Protocol: 1, RemoteAudit: true}) {
		t.Errorf("got %+v", got)
	}
	for _, h := range []http.HandlerFunc{answering(http.StatusServiceUnavailable, "text/html", ""), answering(http.StatusOK, "text/html", "<p>"), answering(http.StatusOK, "application/json", "{}")} {
		s.Intercept(glados.RouteHealth, h)
		_, err := s.client.Health(t.Context())
		wantProblem(t, err, glados.ErrUnavailable)
	}
}
