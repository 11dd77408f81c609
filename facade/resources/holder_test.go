package resources_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/facade/resources"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/testkit"
)

// A real daemon cannot be held up between two containers, so this one is a stand-in.
func TestAJobThatHasLostItsHoldDoesNothingMore(t *testing.T) {
	socket := filepath.Join(filepath.Dir(testkit.NewHome(t).PassphraseFile), "docker.sock") // a short path
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	var starts atomic.Int32
	answer := make(chan struct{})
	daemon := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `[{"Id":"a","Names":["/a"]},{"Id":"b","Names":["/b"]}]`)
			return
		}
		starts.Add(1)
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	})}}
	daemon.Start()
	t.Cleanup(daemon.Close)
	t.Setenv("DOCKER_HOST", "unix://"+socket)
	t.Run("scene", func(t *testing.T) {
		s := newScene(t, nil, `db: {compose: db, actions: [start]}`)
		s.Confirm(s.Resources.Catalog.Grant("ada", "db", time.Hour))
		const start = `{"resource_id":"db","action":"start"}`
		job := s.ada.Call(resources.StartJob, start)
		testkit.Eventually(t, "the first container", func() bool { return starts.Load() == 1 })
		s.ada.Call(resources.CancelJob, `{"job_id":%q}`, job.JobID)
		s.ada.Refused(tools.NotAvailable, resources.StartJob, start) // while the daemon is still at work
		close(answer)
		contains(t, s.output(job), "[cancelled]")
		equal(t, "containers started", starts.Load(), 1)
	})
}
