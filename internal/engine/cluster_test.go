package engine

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
	"glados-agent/internal/test/testkit"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

// handRun is a run's exchange, whose workers the test plays.
type handRun struct {
	*cluster
	x exchange
	t *testing.T
}

func newHandRun(t *testing.T, access Access) handRun {
	c := must(openCluster(slurm.Folder(t.TempDir()), keys.NewVault(), func() {}))
	r, m := handRun{c, c.exchange("run"), t}, sweep("main.sh", 3)
	must(0, r.x.place(newOrder("", m.Marshal(), Job{m, nil, access}, interpreter{}), section("zip")))
	return r
}

func (r handRun) executor(room int) (*slurmExecutor, context.Context) {
	x := r.newExecutor("run", sweep("main.sh", 3), func() int { return room }, nil, func(error) bool { return false })
	patience, cancel := context.WithTimeout(ctx, testkit.Patience)
	r.t.Cleanup(func() { cancel(); _ = x.close() })
	return x, patience
}

func (r handRun) claim(job string) (t ticket) {
	w := batchWorker{job: &slurm.Allocation{Worker: slurm.Worker{Job: job}}, exchange: r.x}
	testkit.Eventually(r.t, "a ticket", func() (ok bool) {
		w.listed, _, _ = listTickets(r.x.queue())
		t, ok = w.claim()
		return ok
	})
	return t
}

// ended is the content of a ticket whose attempt gave that result or, with none, was given back.
func (r handRun) ended(t ticket, result string) []byte {
	s := spool{id: t.String(), box: r.x.box}
	content, end := must(os.ReadFile(r.x.path(t))), ending{}
	if result != "" {
		end.Record = &record{Status: statusPassed, Row: []string{result}}
	}
	return append(content, s.seal(kindEnd, int64(len(content)), must(json.Marshal(end)))...)
}

type resultFollower chan string

func (resultFollower) began(int64) sandbox.Observer { return sandbox.Observer{} }
func (resultFollower) lost()                        {}
func (f resultFollower) ended(rec record) error {
	f <- strings.Join(rec.Row, "") + rec.Cause
	return nil
}

func TestOnlyTheLatestAttemptCountsHoweverItsFileLags(t *testing.T) {
	r, results := newHandRun(t, Access{}), make(resultFollower, 2)
	x, patience := r.executor(1)
	room, waited := must(x.reserve(ctx)), make(chan error)
	must(0, room.start(task{Trial: 1}))
	go func() { waited <- room.wait(patience, nowhere{}, results) }()

	old := r.claim("old")
	late := r.ended(old, "late")
	must(0, os.WriteFile(r.x.path(old), r.ended(old, ""), 0o600))
	current := r.claim("new")
	whole := r.ended(current, "right")
	// The old worker's report turns up under its own name and under the new one's, and then part of the real one.
	for _, content := range [][]byte{late, whole[:len(whole)-9], append(whole[:len(whole)-9:len(whole)-9], make([]byte, 9)...)} {
		must(0, r.x.publish(r.x.path(current), content))
		must(0, r.x.publish(r.x.path(old), late))
		testkit.Eventually(t, "the late report to be fenced", func() bool { return !tree.Exists(r.x.path(old)) })
		if reader := (ticketReader{exchange: r.x, ticket: current}); reader.read(ctx, new(ending)) {
			t.Error("a ticket that is not whole was read to its end")
		}
	}
	must(0, r.x.publish(r.x.path(current), whole))
	if err := <-waited; err != nil || len(results) != 1 || <-results != "right" || tree.Exists(r.x.path(current)) {
		t.Errorf("the trial ended with %v, or with another result", err)
	}
}

func TestATrialFailsOnceItHasKilledThreeJobs(t *testing.T) {
	r, results := newHandRun(t, Access{}), make(resultFollower, 1)
	x, patience := r.executor(1)
	x.fate = func(w slurm.Worker) slurm.Fate {
		return slurm.Fate{Ended: true, Killed: w.Job, Suspect: w.Job != "cancelled"}
	}
	room, waited := must(x.reserve(ctx)), make(chan error)
	must(0, room.start(task{}))
	go func() { waited <- room.wait(patience, nowhere{}, results) }()
	for _, job := range []string{"first", "cancelled", "first", "second", "third"} {
		r.claim(job)
	}
	if must(0, <-waited); <-results != "failed: its job was killed 3 times while it ran, the last time as third" {
		t.Error("the trial ended in another way")
	}
}

func TestAWorkersTrialsAreReadInTheirOrder(t *testing.T) {
	x, _ := newHandRun(t, Access{}).executor(3)
	first, second := must(x.issue(task{Trial: 1}, attemptID{})), must(x.issue(task{Trial: 2}, attemptID{id: time.Now().UnixMicro()}))
	again := must(x.issue(task{}, second.attemptID))
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, a := range []*attempt{first, second, again} {
		x.noteClaim(a, slurm.Worker{Job: "job"})
	}
	if first.before != nil || second.before != first.read || again.before != nil {
		t.Error("only the second trial should wait, for the first")
	}
}

func TestARestartFindsTheLatestTicketOfEachUnfinishedTrial(t *testing.T) {
	r := newHandRun(t, Access{})
	issue := func(n int64, value string, after attemptID) ticket {
		issued := newTicket(task{Trial: n, Setting: experiment.Setting{value}}, after)
		must(0, r.x.issue(issued))
		return issued
	}
	issue(0, "counted", attemptID{})
	superseded := issue(1, "old", attemptID{})
	issue(2, "running", attemptID{})
	for range 3 {
		r.claim("job")
	}
	issue(1, "new", superseded.attemptID)
	must(0, os.Truncate(r.x.path(issue(3, "damaged", attemptID{})), 9))
	got := must(r.x.recover([]bool{true, false, false, false}))
	if len(got) != 2 || got[0].task.Setting[0] != "new" || got[0].taken() || got[1].task.Setting[0] != "running" || !got[1].taken() {
		t.Errorf("found %+v", got)
	}
	if left := must(filepath.Glob(filepath.Join(r.x.dir, "*", "*"))); len(left) != 2 {
		t.Errorf("%q are left", left)
	}
}

func TestAnOrderOpensOnlyWithItsRunsKey(t *testing.T) {
	r := newHandRun(t, Access{Imports: []string{}, Secrets: map[string]keys.Secret{"TOKEN": keys.NewSecret("hush\xff")}})
	_, job, bundle, err := r.x.openOrder()
	must(0, err)
	defer bundle.Close()
	if job.Access.Secrets["TOKEN"].Reveal() != "hush\xff" || job.Access.Imports == nil || string(must(io.ReadAll(job.Zip))) != "zip" {
		t.Errorf("the job is %+v", job)
	}
	if _, _, _, err := newExchange(r.x.dir, r.key("other")).openOrder(); err == nil {
		t.Error("another run's key opens it")
	}
}

func TestATrialStartsOnlyIfItsJobCanHoldIt(t *testing.T) {
	job := &slurm.Allocation{Limit: time.Hour, Deadline: time.Now().Add(time.Hour)}
	if _, err := newTimeLeft(sweep("main.sh", 1, "timeout: 3600"), job); !slurm.IsRefusal(err) {
		t.Errorf("a timeout as long as the job gave %v", err)
	}
	own, unset := must(newTimeLeft(sweep("main.sh", 1, "timeout: 1800"), job)), must(newTimeLeft(sweep("main.sh", 1), job))
	if capped := unset.timeout(); capped > 55*time.Minute || capped < 50*time.Minute || !unset.isFair(capped) {
		t.Errorf("an unset timeout is capped to %v", capped)
	}
	for _, c := range []struct {
		time          timeLeft
		left, longest time.Duration
		holds         bool
	}{{own, 35, 1, true}, {own, 29, 1, false}, {unset, 29, 1, true}, {unset, 29, 20, false}} {
		c.time.end, c.time.longest = time.Now().Add(c.left*time.Minute), c.longest*time.Minute
		if c.time.holdsTrial() != c.holds || c.time.isFair(c.time.timeout()) != c.time.own {
			t.Errorf("%+v", c)
		}
	}
}

func TestASearchThatWaitsGetsTheRoomOfANewPolicy(t *testing.T) {
	x, patience := newHandRun(t, Access{}).executor(1)
	must(x.reserve(patience))
	looks := 0
	x.room = func() int { looks++; return looks }
	if _, err := x.reserve(patience); err != nil || looks != 2 {
		t.Errorf("after %d looks: %v", looks, err)
	}
}
