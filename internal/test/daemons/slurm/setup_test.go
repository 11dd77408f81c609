//go:build daemons

package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/daemons/slurm/slurmtest"
)

func TestResultsAreThoseOfOneMachine(t *testing.T) {
	l := newLab(t, prompt)
	source := l.sweep("method: random\nrun_cap: 8\nparameters: {x: {min: 0, max: 999}}",
		`[ $(($1 % 3)) = 0 ] && { echo "error: no luck" >&2; exit 1; }; echo step=1 loss=9; echo step=2 loss=$1`)
	l.run(true, "run", "--seed", "1", source)
	here := l.run(true, "results", "last")
	l.serve("{jobs: 2}")
	if l.run(true, "run", "--seed", "1", source); l.run(true, "results", "last") != here || len(l.Jobs("all")) == 0 {
		t.Errorf("here:\n%s\nin the jobs %q:\n%s", here, l.Jobs("all"), l.run(true, "results", "last"))
	}
}

func TestALaggingTrialIsStoppedEarly(t *testing.T) {
	l := newLab(t, prompt)
	l.serve("{jobs: 1}")
	source := l.sweep(grid(2)+"early_terminate: {type: hyperband, min_iter: 1, eta: 2}", "echo loss=$1; [ $1 = 0 ] || await")
	l.want(l.run(true, "run", source), "1 of 2 trials passed, 1 stopped early")
}

func TestRefusalsAreReportedToTheOperatorAlone(t *testing.T) {
	l := newLab(t, prompt)
	for _, c := range []struct{ option, own, want string }{
		{"--bogus", "", "Slurm refused the job: unrecognized option '--bogus'"},
		{"--partition=nowhere", "", "invalid partition specified: nowhere"},
		{"--time=90", "", "the partition main will never grant the job's time limit: it allows 01:00:00"},
		{"--time=5", "timeout: 600", "a trial's timeout of 10m does not fit in the job's time limit of 5m"},
		{"--time=5", "cpus: 64", "will never grant the job's request"},
		{"--time=5", "gpus: 1", "Invalid generic resource"},
	} {
		source := l.sweep(grid(2)+"glados: {"+c.own+"}", "echo loss=$1")
		l.serve("{jobs: 4, options: ["+c.option+"]}", "--stage", source)
		l.want(l.run(false, "run", source), c.want)
		if c.option == "--time=90" {
			l.want(l.run(false, "try", source), c.want)
			l.want(l.run(false, "doctor"), c.want)
			agent := l.home.Agent("claude")
			job := agent.Run(`"name":"refused"`)
			agent.Request(job.ExperimentID, "logs", "")
			agent.Must("get_access", "", nil)
			if told := strings.ToLower(agent.Transcript()); job.Status != "COMPLETED" || strings.Contains(told, "slurm") || strings.Contains(told, "partition") {
				t.Errorf("the agent was told:\n%s", told)
			}
		}
		l.AwaitNoJobs()
		l.run(true, "stop")
	}
}

func TestTryAndDoctorRunOneJob(t *testing.T) {
	l := newLab(t, prompt)
	l.serve("{options: [--time=10]}")
	l.run(true, "stop")
	// The home lies in the data folder, and stays hidden all the same.
	source := l.sweep(grid(3), fmt.Sprintf("cat '%s' >/dev/null 2>&1 && echo leak=1; echo loss=7", l.home.Dir.Vault()))
	tried := l.run(true, "try", "--data", filepath.Dir(string(l.home.Dir)), source)
	l.want(tried, "Slurm: job 1", "loss=7", "The trial passed")
	report, _ := l.command("doctor").Output() // other checks may find faults
	if l.want(string(report), "job 2 ran a trial on n"); strings.Contains(tried, "leak") && !strings.Contains(string(report), "no Landlock") {
		t.Errorf("the trial read the vault:\n%s", tried)
	}
	l.want(l.run(false, "try", l.sweep(grid(1), "python3 -c 'import absent_module'")), "the trial failed", "has no module absent_module")
	l.want(l.run(true, "try", "--local", source), "The trial passed")
	if l.AwaitNoJobs(); len(l.Jobs("all")) != 3 || l.glob("try-*") != nil {
		t.Errorf("the jobs were %q, and left %q", l.Jobs("all"), l.glob("try-*"))
	}
}

func TestAConfinedAgentCannotReachSlurm(t *testing.T) {
	l := newLab(t)
	work := t.TempDir()
	config, err := os.ReadFile(filepath.Join(l.Dir, "slurm.conf"))
	l.must(err)
	l.must(os.WriteFile(filepath.Join(work, "slurm.conf"), append(config, "MessageTimeout=1\n"...), 0o600))
	script := fmt.Sprintf("test -S '%s' && echo has-munge; scontrol ping; echo done", l.MungeSocket())
	out, _ := l.Command("sh", "-c", script).CombinedOutput()
	l.want(string(out), "has-munge", "is UP")
	var refusal string
	if os.Getenv(slurmtest.OwnMungeVar) != "" {
		l.must(os.WriteFile("/run/munge/file", []byte("has-munge"), 0o600))
		script += "; cat /run/munge/file"
		there := l.command("confine", "--", "true")
		there.Dir = "/run/munge"
		said, err := there.CombinedOutput()
		refusal = fmt.Sprint(string(said), err)
	}
	inside := l.command("confine", "--", "sh", "-c", "export SLURM_CONF=slurm.conf; "+script)
	inside.Dir = work
	out, _ = inside.CombinedOutput()
	if !strings.Contains(string(out), "done") {
		t.Skipf("confine does not run here: %s", out)
	}
	if refusal != "" {
		l.want(refusal, "overlaps Slurm's sockets")
	}
	if l.want(string(out), "is DOWN"); strings.Contains(string(out), "has-munge") {
		t.Errorf("%s", out)
	}
}
