//go:build daemons

package slurm

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/test/daemons/slurm/slurmtest"
	"glados-agent/internal/test/testkit"
)

// prompt makes the scheduler start a job at once.
const prompt = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1"

func TestASearchSurvivesItsBrokerItsJobsAndItsController(t *testing.T) {
	l := newLab(t, prompt)
	code, secret, result, ambient := testkit.NewNeedle("code"), testkit.NewNeedle("secret"), testkit.NewNeedle("result"), testkit.NewNeedle("ambient")
	l.env = append(l.env, "AMBIENT="+string(ambient))
	squeues, began := l.logCalls("squeue"), time.Now()
	l.serve("{jobs: 3}")
	set := l.command("secret", "set", "TOKEN")
	set.Stdin = strings.NewReader(string(secret))
	l.must(set.Run())
	// A trial that takes the end of its job for its own must not be counted.
	source := l.sweep("method: bayes\nrun_cap: 12\nparameters: {x: {min: 0, max: 99}}\nglados: {secrets: [TOKEN], keep: [kept]}", `# `+string(code)+`
trap 'echo loss=-1; exit 0' TERM
env | grep -e SLURM -e GLADOS_RUN_KEY -e AMBIENT && exit 1
echo began; await
echo `+string(result[:9])+`""`+string(result[9:])+` | tee kept; echo "loss=$1 length=${#TOKEN}"`)
	asking := testkit.StartTerminal(t, l.command("run", "--detach", "--data", l.gate, source), 100, 30)
	asking.Type(asking.WaitMatch(`Type ([A-Z0-9]{4}-[A-Z0-9]{4})`)[1] + "\r")
	asking.Wait()
	l.awaitTrials(3)
	wantNoMarkers := func(dirs ...string) {
		t.Helper()
		for _, dir := range append(dirs, string(l.home.Dir), l.Dir) {
			if found := testkit.Search(t, dir, code, secret, result, ambient); found != nil {
				t.Errorf("a marker is in %q", found)
			}
		}
	}
	bundles, _ := filepath.Glob(filepath.Join(l.Scratch, "*/glados_work/*/bundle"))
	if wantNoMarkers(); testkit.Search(t, bundles[0], code) == nil {
		t.Error("the code is not in the jobs' scratch folder")
	}

	jobs, first := l.Jobs("running"), l.glob("runs/*/taken/*")
	l.Run("scancel", jobs[0])
	l.Run("scontrol", "requeue", jobs[1])
	slurmtest.Eventually(t, "two trials to be queued again", func() bool {
		tickets := l.glob("runs/*/*/[0-9]*")
		return len(slices.DeleteFunc(tickets, func(path string) bool { return slices.Contains(first, path) })) == 2
	})
	l.home.KillBroker()
	slurmtest.Eventually(t, "the requeue", func() bool { return slices.Contains(l.Jobs("pending"), jobs[1]) })
	l.Run("scontrol", "update", "JobId="+jobs[1], "StartTime=now+2") // and not in two minutes
	slurmtest.Eventually(t, "the requeued job to take a trial, with no broker", func() bool { return l.glob("runs/*/taken/*.1") != nil })
	l.Pause()
	l.serve("{jobs: 3}")
	l.openGate()
	l.await("trials to end without a controller", func(runs []runStatus) bool { return len(runs) == 0 || runs[0].Finished >= 6 })
	l.Resume()
	l.awaitEnd()

	rows := l.wantEachOnce(12)
	x, loss, length := slices.Index(rows[0], "x"), slices.Index(rows[0], "loss"), slices.Index(rows[0], "length")
	for _, row := range rows[1:] {
		if row[loss] != row[x] || row[length] != strconv.Itoa(len(secret)) {
			t.Errorf("%q has %q", rows[0], row)
		}
	}
	exported := filepath.Join(t.TempDir(), "out")
	if l.run(true, "export", "last", exported); len(testkit.Search(t, exported, result)) < 24 {
		t.Error("the export lacks some trial's output or kept file")
	}
	l.AwaitNoJobs()
	if wantNoMarkers(l.Scratch); l.glob("runs/*") != nil {
		t.Error("the run's exchange is left")
	}
	if calls := squeues(); len(calls) > 1+int(time.Since(began)/(30*time.Second)) {
		t.Errorf("squeue was called at %q", calls)
	}
}

func TestJobsFinishAGridWithoutABroker(t *testing.T) {
	t.Parallel()
	for name, finish := range map[string]func(*lab){
		"resumed":   func(l *lab) { l.serve("{jobs: 2}"); l.awaitEnd() },
		"cancelled": func(l *lab) { l.run(true, "cancel", "last") },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, prompt)
			l.serve("{jobs: 2}")
			l.detach(l.sweep(grid(10), "echo began; await; echo loss=$1"))
			l.awaitTrials(2)
			l.home.KillBroker()
			l.openGate()
			l.AwaitNoJobs()
			finish(l)
			if l.wantEachOnce(10); len(l.Jobs("all")) != 2 {
				t.Errorf("the jobs were %q", l.Jobs("all"))
			}
		})
	}
}

func TestAJobWhoseSbatchFailedIsNotSubmittedTwice(t *testing.T) {
	l := newLab(t, prompt, "MessageTimeout=5")
	l.serve("{jobs: 1}")
	l.Pause()
	l.detach(l.sweep(grid(3), "echo loss=$1"))
	l.await("sbatch to fail", func(runs []runStatus) bool {
		return strings.Contains(runs[0].Paused, "sbatch failed: Socket timed out")
	})
	l.Resume()
	l.awaitEnd()
	if l.wantEachOnce(3); len(l.Jobs("all")) != 1 {
		t.Errorf("the jobs were %q", l.Jobs("all"))
	}
}

func TestTheTrialOfAKilledWorkerRunsAgain(t *testing.T) {
	l := newLab(t, prompt)
	l.serve("{jobs: 1}")
	l.detach(l.sweep(grid(2), "echo began; await; echo loss=$1"))
	l.awaitTrials(1)
	l.home.KillBroker()
	l.Run("scancel", "--signal=KILL", "--batch", l.Jobs("running")[0])
	slurmtest.Eventually(t, "the killed job's files to go, with no other job", func() bool {
		left, err := filepath.Glob(filepath.Join(l.Scratch, "*/*"))
		return err == nil && left == nil
	})
	l.openGate()
	l.serve("{jobs: 1}")
	l.awaitEnd()
	l.wantEachOnce(2)
}

func TestCancelEndsRunningAndPendingJobs(t *testing.T) {
	l := newLab(t, prompt)
	console := testkit.StartTerminal(t, l.command("--listen", "127.0.0.1:0", "--policy", l.policyFile("{jobs: 3}")), 80, 24)
	console.WaitFor("Audit stream")
	l.detach(l.sweep(grid(5)+"glados: {cpus: 2, memory: 100MiB}", "echo threads $OMP_NUM_THREADS so far; await"))
	l.awaitTrials(2)
	console.WaitMatch(`job \d running on n1`)
	console.WaitMatch(`job \d running on n2`)
	console.WaitMatch(`job 3 pending: .*\((Resources|Priority)\)`)
	l.want(strings.Join(l.Run("scontrol", "show", "job", "3"), " "), "CPUs/Task=2", "MinMemoryNode=100M", "StdOut="+os.DevNull)
	l.want(l.run(true, "status"), "Slurm", "job 3 pending")
	console.Press("2")
	console.WaitFor("Progress")
	console.Press("enter")
	console.WaitFor("threads 2 so far")
	l.run(true, "cancel", "last")
	if l.AwaitNoJobs(); len(l.Jobs("all")) != 3 {
		t.Errorf("the jobs were %q", l.Jobs("all"))
	}
}
