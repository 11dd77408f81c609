package server_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/testkit"
)

func degraded(c *glados.Client) bool { return must(c.Health(context.Background())).Degraded }

func TestMutationsAreRefusedWhileTheSinkIsDown(t *testing.T) {
	for name, outage := range map[string]struct {
		begin func(*servertest.Deployment) (end func())
		read  glados.Problem
	}{
		"stopped": {func(d *servertest.Deployment) func() { d.Mongo.Stop(); return d.Mongo.Start }, glados.ErrUnavailable},
		"locked":  {func(d *servertest.Deployment) func() { d.Mongo.Lock(); return d.Mongo.Unlock }, ""},
		"revoked": {(*servertest.Deployment).RevokeAuditRole, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := servertest.New(t)
			replicas := []*servertest.Replica{d.Start(), d.Start()}
			a, b := replicas[0].Client(d.Alice.Token), replicas[1].Client(d.Alice.Token)
			id, fileID := submit(t, a)
			before := contents(t, d)

			end := outage.begin(d)
			var calls sync.WaitGroup
			for _, c := range []*glados.Client{a, b} {
				for action, mutate := range mutations(t, c, id, fileID) {
					calls.Go(func() {
						if err := mutate(); !errors.Is(err, glados.ErrDegraded) {
							t.Errorf("%s: %v", action, err)
						}
					})
				}
			}
			read := newWeb(d, replicas[0]).json(glados.RouteStatus, `{"token":%q,"eid":%q}`, d.Alice.Token, id)
			calls.Wait()
			if read.problem != outage.read || read.status == 0 || !degraded(a) || !degraded(b) {
				t.Errorf("during the outage, a read gave %+v, and health %v and %v", read, degraded(a), degraded(b))
			}
			if text := healthText(d, replicas[0]); strings.Contains(text, "cause") {
				t.Errorf("health blames the members: %s", text)
			}
			during := time.Now().Truncate(time.Millisecond)
			end()

			testkit.Eventually(t, "both to heal", func() bool { return !degraded(a) && !degraded(b) })
			if contents(t, d) != before || d.Backend.Starts(id) != 0 {
				t.Error("a refused mutation changed something")
			}
			awaitRecord(t, d, remote.ActionDegraded, func(r remote.Record) bool { return r.Since.Before(during) && !r.Time.Before(during) })
			awaitRecord(t, d, "delete", func(r remote.Record) bool { return r.Error == "degraded_mode" })
			awaitRecord(t, d, "status", func(remote.Record) bool { return true })
			finish(t, b, id)
		})
	}
}

func TestHealthNoticesWithoutARequest(t *testing.T) {
	d := servertest.New(t)
	c := d.Start().Client("")
	if health := must(c.Health(t.Context())); health != (glados.Health{Protocol: 1, RemoteAudit: true}) {
		t.Fatalf("health: %+v", health)
	}
	d.Mongo.Lock()
	testkit.Eventually(t, "degraded mode", func() bool { return degraded(c) })
	d.Mongo.Unlock()
	testkit.Eventually(t, "health", func() bool { return !degraded(c) })
	if records := d.Records(""); len(records) != 3 || records[2].Action != remote.ActionDegraded {
		t.Errorf("want the log's creation, the start and the outage: %+v", records)
	}
}

func TestOutageIsRecordedAcrossARestart(t *testing.T) {
	for _, when := range []string{"during", "after"} {
		t.Run("started again "+when, func(t *testing.T) {
			d := servertest.New(t)
			first := d.Start()
			id, _ := submit(t, first.Client(d.Alice.Token))
			restore := d.RevokeAuditRole()
			want(t, "start", first.Client(d.Alice.Token).Start(t.Context(), id), glados.ErrDegraded)
			refused := time.Now()
			first.Stop()
			if when == "during" {
				want(t, "start", d.Start().Client(d.Alice.Token).Start(t.Context(), id), glados.ErrDegraded)
			}
			restore()
			if when == "after" {
				d.Start()
			}
			awaitRecord(t, d, remote.ActionDegraded, func(r remote.Record) bool { return r.Since.Before(refused) && r.Time.After(refused) })
		})
	}
}

func TestHealthNamesAMissingMajority(t *testing.T) {
	d := servertest.New(t)
	r := d.StartBinary()
	c := r.Client(d.Alice.Token)
	id, _ := submit(t, c)
	restore := d.Mongo.LoseDataMember()
	want(t, "start", c.Start(t.Context(), id), glados.ErrDegraded)
	testkit.Eventually(t, "the cause", func() bool { return strings.Contains(healthText(d, r), "deploy three data members") })
	restore()
	testkit.Eventually(t, "health", func() bool { return !degraded(c) })
	if text := healthText(d, r); strings.Contains(text, "cause") || !strings.Contains(r.Stderr.String(), "an arbiter holds no data") {
		t.Errorf("health: %s\nstderr: %s", text, r.Stderr)
	}
}

func healthText(d *servertest.Deployment, r *servertest.Replica) string {
	response, err := newWeb(d, r).Get(r.URL + glados.RouteHealth)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}
