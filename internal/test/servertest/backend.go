package servertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"glados-agent/internal/test/stocktest"
)

// Backend stands in for GLADOS's backend, Kubernetes and the runner.
type Backend struct {
	URL string
	// Trials runs the programs, with no sandbox. Its Supply and RunWith change
	// what later runs give, and its Hold(stocktest.Working) keeps them RUNNING.
	Trials *stocktest.Server

	tb      testing.TB
	db      *mongo.Database
	server  *httptest.Server
	running sync.WaitGroup

	mu     sync.Mutex
	starts map[string]int
	jobs   map[string]context.CancelFunc
	fault  http.HandlerFunc

	refusing, graceful bool
}

func newBackend(tb testing.TB, db *mongo.Database) *Backend {
	b := &Backend{Trials: stocktest.Start(tb), tb: tb, db: db, starts: map[string]int{}, jobs: map[string]context.CancelFunc{}}
	tb.Cleanup(b.running.Wait)
	b.server = httptest.NewServer(http.HandlerFunc(b.serve))
	tb.Cleanup(b.server.Close)
	b.URL = b.server.URL
	return b
}

// Intercept has h answer every request, which then has no effect, until it is called with nil.
func (b *Backend) Intercept(h http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = h
}

// RefuseJobs says whether Kubernetes refuses new jobs, as over a quota. The backend still accepts each start.
func (b *Backend) RefuseJobs(refusing bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusing = refusing
}

// OutliveCancels lets later runners finish within the grace period that follows their job's removal.
func (b *Backend) OutliveCancels() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.graceful = true
}

// Close has the backend refuse connections from now on.
func (b *Backend) Close() { b.server.Close() }

// Starts is how many jobs have been made for the experiment.
func (b *Backend) Starts(id string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.starts[id]
}

// HasJob reports whether the experiment's job is running.
func (b *Backend) HasJob(id string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.jobs[id] != nil
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request) {
	var body struct {
		JobName    string `json:"jobName"`
		Experiment struct {
			ID string `json:"id"`
		} `json:"experiment"`
	}
	b.mu.Lock()
	fault := b.fault
	b.mu.Unlock()
	switch {
	case fault != nil:
		fault(w, r)
	case r.Header.Get("Content-Type") != "application/json" || json.UnmarshalRead(r.Body, &body) != nil:
		w.WriteHeader(http.StatusUnsupportedMediaType)
	case r.URL.Path == "/experiment":
		b.startJob(body.Experiment.ID)
	case r.URL.Path != "/cancelExperiment":
		w.WriteHeader(http.StatusNotFound)
	case !strings.HasPrefix(body.JobName, "runner-") || !b.endJob(strings.TrimPrefix(body.JobName, "runner-")):
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (b *Backend) startJob(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs[id] != nil || b.refusing { // the backend has answered 200, and drops Kubernetes' refusal
		return
	}
	ctx, cancel := context.WithCancel(b.tb.Context())
	b.starts[id]++
	if b.jobs[id] = cancel; b.graceful {
		b.jobs[id] = func() {}
	}
	b.running.Go(func() {
		defer cancel()
		defer b.endJob(id)
		if err := b.run(ctx, id); err != nil && ctx.Err() == nil {
			b.tb.Logf("the runner of %s crashed: %v", id, err)
		}
	})
}

func (b *Backend) endJob(id string) (existed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	cancel := b.jobs[id]
	if cancel != nil {
		cancel()
		delete(b.jobs, id)
	}
	return cancel != nil
}
