package slurm

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/tree"
	"glados-agent/keys"
)

var key = keys.NewSecret("a run's key")

func TestADemandReplacesOptionsOfItsKind(t *testing.T) {
	for _, c := range []struct {
		demand        Demand
		options, want string
	}{
		{Demand{}, "--gres=gpu:1 --mem=1G -c2", "--gres=gpu:1 --mem=1G -c2"},
		{Demand{CPUs: 4, Memory: 1<<30 + 1}, "--mem-per-cpu=1G --cpus-per-gpu=2 --time=5", "--time=5 --cpus-per-task=4 --mem=1025M"},
		{Demand{GPUs: 2}, "", "--gres=gpu:2"},
		{Demand{GPUs: 2}, "--gres=gpu:10", "--gres=gpu:2"},
		{Demand{GPUs: 2}, "--gres=tmp:9G,gpu:a100:1", "--gres=tmp:9G,gpu:a100:2"},
		{Demand{GPUs: 1}, "--gpus-per-node=2080ti:4", "--gres=gpu:2080ti:1"},
		{Demand{GPUs: 1}, "--gres=gpu:a100", "--gres=gpu:a100:1"},
	} {
		if got := strings.Join(c.demand.over(strings.Fields(c.options)), " "); got != c.want {
			t.Errorf("%+v over %q is %q", c.demand, c.options, got)
		}
	}
}

// standIn makes the script the only command on PATH.
func standIn(t *testing.T, name, script string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
}

func TestOnlyAClearRefusalMeansThatThereIsNoJob(t *testing.T) {
	for said, refused := range map[string]bool{
		"Invalid account or account/partition combination specified":        true,
		"Requested node configuration is not available":                     true,
		"Socket timed out on send/recv operation":                           false,
		"Invalid authentication credential":                                 false,
		"QOSMaxSubmitJobPerUserLimit\nJob violates accounting/QOS policy\n": false,
		"something new": false,
	} {
		standIn(t, "sbatch", "echo 'sbatch: error: "+said+"' >&2; exit 1")
		if _, err := submit(context.Background(), "name", "", key, nil); err == nil || IsRefusal(err) != refused {
			t.Errorf("%q gave %#v", said, err)
		}
	}
}

func openWith(t *testing.T, jobs int) *server {
	c, err := Open(Folder(t.TempDir()), func(string) keys.Secret { return key }, func() {})
	if err != nil {
		t.Fatal(err)
	}
	c.Configure(Config{Jobs: jobs})
	return &server{Cluster: c}
}

// fill takes every free place, and returns the runs that got one.
func (s *server) fill() (runs []string) {
	for j, _, _ := s.nextJob(); j != nil; j, _, _ = s.nextJob() {
		runs, j.state = append(runs, j.run), "RUNNING"
	}
	return runs
}

func TestRunsShareTheJobs(t *testing.T) {
	s := openWith(t, 4)
	s.Join("a", Demand{}, 0).Want(100, true)
	if got := s.fill(); len(got) != 4 {
		t.Fatalf("one run got %q", got)
	}
	s.Join("b", Demand{}, 0).Want(100, true)
	if !s.Waits("b") || s.Waits("a") {
		t.Error("the second run alone should wait")
	}
	for range 2 {
		got, leaving := s.fill(), s.pick(func(j *job) bool { return tree.Exists(s.folder.job(j.name) + leaveSuffix) })
		if got != nil || len(leaving) != 1 {
			t.Fatalf("with no place free, %q got one and %d jobs are asked to leave", got, len(leaving))
		}
		s.end(leaving[0])
		if j, _, _ := s.nextJob(); j == nil || j.run != "b" {
			t.Fatalf("the free place went to %+v", j)
		}
	}
	if s.fill(); len(s.pick((*job).working)) != 4 {
		t.Error("a job is asked to leave, though each run has half")
	}
}

func TestSqueueSettlesWhatHasBecomeOfEachWorker(t *testing.T) {
	s := openWith(t, 9)
	share := s.Join("a", Demand{}, 0)
	for _, name := range []string{"running", "requeued", "lost", "full", "done", "forgotten", "unconfirmed"} {
		s.jobs = append(s.jobs, &job{name: name, run: "a"})
	}
	s.find("forgotten").id = "6"
	standIn(t, "squeue", "echo unreadable")
	if s.ask(context.Background()); s.existing() != 7 {
		t.Fatal("jobs ended at a listing that cannot be read")
	}
	standIn(t, "squeue", `printf '%s\n' 'running |1|RUNNING|0|0|p|n1|None' 'requeued|2|PENDING|1|0|p||BeginTime' \
		'lost|3|NODE_FAIL|0|0|p|n2|NodeDown' 'full|4|OUT_OF_MEMORY|0|253|p|n1|OutOfMemory' 'done|5|COMPLETED|0|0|p|n1|None'`)
	if s.ask(context.Background()); s.existing() != 7 {
		t.Fatal("squeue was called again at once")
	}
	s.nextAsk = time.Time{}
	s.ask(context.Background())
	for name, want := range map[string]Fate{
		"running": {}, "unconfirmed": {}, "done": {Ended: true}, "forgotten": {true, forgotten, false},
		"requeued": {true, "REQUEUED", false}, "lost": {true, "NODE_FAIL", false}, "full": {true, "OUT_OF_MEMORY", true},
	} {
		if got := share.Fate(Worker{Job: name}); got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	want := []Job{{"1", "running", "n1", ""}, {"2", "pending", "", "BeginTime"}, {State: "submitted"}}
	if got, _ := s.Jobs("a"); !slices.Equal(got, want) {
		t.Errorf("the jobs are %v", got)
	}
}

func TestAJobKeepsItsPlaceUntilSlurmHasEndedIt(t *testing.T) {
	s := openWith(t, 1)
	s.Join("a", Demand{}, 0).Want(9, true)
	s.fill()
	s.takeNote(s.jobs[0], note{ID: "1", Ended: true})
	s.jobs[0].ending = time.Now().Add(-time.Hour)
	for i, state := range []string{"COMPLETING", "COMPLETED"} {
		standIn(t, "scontrol", "echo JobState="+state)
		if s.confirmEnd(context.Background()) {
			t.Fatalf("the job is %s, and should have been left alone", state)
		}
		s.nextCheck = time.Time{}
		if s.confirmEnd(context.Background()); len(s.fill()) != i {
			t.Errorf("the job is %s, and there are now %d", state, len(s.jobs))
		}
	}
}

func TestNewOptionsReplacePendingJobsAndEndAWait(t *testing.T) {
	s := openWith(t, 2)
	share := s.Join("a", Demand{}, 0)
	share.Want(9, true)
	s.fill()
	s.jobs[1].state = "PENDING"
	share.fail(Refusal("no"))
	if s.Configure(Config{Jobs: 2, Options: []string{"--time=5"}}); s.jobs[0].unwanted || !s.jobs[1].unwanted || !share.lacksJob() {
		t.Errorf("the jobs are %+v and %+v", s.jobs[0], s.jobs[1])
	}
}

func TestAWorkerThatOutlivesItsJobLeaves(t *testing.T) {
	a := Allocation{Worker: Worker{Job: "job"}, Key: key, folder: Folder(t.TempDir())}
	_ = a.folder.journal(a.Job, "") // writeNote fails without it
	for restarts := range 2 {
		if err := a.folder.writeNote(a.Job, key, note{Restarts: restarts}); err != nil || a.AskedToLeave() != (restarts == 1) {
			t.Errorf("after %d requeues: %v", restarts, err)
		}
	}
	if a.folder.forget(a.Job); !a.AskedToLeave() {
		t.Error("it stays after its job has ended")
	}
}
