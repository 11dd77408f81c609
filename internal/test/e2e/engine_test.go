package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// blockedRun is a run of five trials on one worker. Each reports the word in a
// data folder, but the second fails, and the third waits on a pipe while the word is "old".
type blockedRun struct {
	*testing.T
	home     testkit.Home
	headless *testkit.Headless
	agent    *testkit.Agent
	id       string
	data     string
	pipe     *os.File
}

const blockedManifest = `name: blocked
hyperparameters: [{name: x, type: integer, min: 1, max: 5, step: 1, default: -1, useDefault: false}]
trialResult: out.csv
experimentExecutable: main.sh
`

const blockedProgram = `#!/bin/sh
word=$(cat DATA/word)
echo "a warning" >&2
printf 'word\n%s\n' "$word" >out.csv
case $(sed -n 's/^x = //p' "$1")$word in
2*) exit 1 ;;
3old) cat DATA/pipe ;;
esac
`

// startBlockedRun returns once the third trial waits.
func startBlockedRun(t *testing.T) *blockedRun {
	r, source := &blockedRun{T: t, home: testkit.NewHome(t), data: t.TempDir()}, t.TempDir()
	writeFile(t, filepath.Join(source, "manifest.yml"), blockedManifest)
	writeFile(t, filepath.Join(source, "main.sh"), strings.ReplaceAll(blockedProgram, "DATA", r.data))
	writeFile(t, filepath.Join(r.data, "word"), "old")
	pipe := filepath.Join(r.data, "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	policy := writeFile(t, filepath.Join(t.TempDir(), "policy.yml"), "limits: {workers: 1}\n")

	r.headless, r.agent = r.home.Headless("--stage", source, "--data", r.data, "--policy", policy), r.home.Agent("claude")
	r.id = r.agent.Start(`"name":"blocked"`).ExperimentID
	testkit.Eventually(t, "the third trial to run", func() bool {
		r.pipe, _ = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return r.pipe != nil
	})
	t.Cleanup(func() { _ = r.pipe.Close() })
	return r
}

func (r *blockedRun) thirdTrialIsDead() bool {
	_, err := r.pipe.WriteString("\n")
	return errors.Is(err, syscall.EPIPE)
}

// wantEnd waits for the end, and has the operator release the results.
func (r *blockedRun) wantEnd(console *testkit.Terminal, results string, inRow ...string) {
	r.Helper()
	row, _ := r.agent.Call("get_experiment", `{"experiment_id":"`+r.id+`","wait_seconds":30}`)
	contains(r, row, inRow...)
	if left, _ := os.ReadDir(r.home.Dir.Work()); len(left) > 0 {
		r.Errorf("work folders are left: %v", left)
	}
	artifact := r.agent.Request(r.id, "results", "")
	console.WaitFor("results of blocked")
	console.Confirm()
	if got := r.agent.Read(artifact).Content; got != results {
		r.Errorf("the results are:\n%s\nwant:\n%s", got, results)
	}
}

const firstTwoRows = "Experiment Run,word,x,Trial Status\n0,old,1,passed\n1,,2,failed\n"

func TestARunGoesOnAfterTheConsoleEnds(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			r := startBlockedRun(t)
			must(t, r.headless.Cmd.Process.Signal(signal))
			_ = r.headless.Cmd.Wait() // a kill is an error
			testkit.Eventually(t, "the trial to die with the console", r.thirdTrialIsDead)

			writeFile(t, filepath.Join(r.data, "word"), "new")
			r.wantEnd(r.home.Console(), firstTwoRows+"2,new,3,passed\n3,new,4,passed\n4,new,5,passed\n", `"COMPLETED"`, `"current_permutation":5`)
		})
	}
}

func TestARunGoesOnWhileLoggedInToAServer(t *testing.T) {
	t.Parallel()
	r, stock := startBlockedRun(t), stocktest.Start(t)
	r.headless.Kill()
	testkit.Eventually(t, "the trial to die with the console", r.thirdTrialIsDead)
	login := r.home.Command("login", stock.URL, "--with-token", "--ca", stock.CAFile)
	login.Stdin = strings.NewReader(stocktest.Token)
	run(t, login, true)
	r.home.Headless()
	testkit.Eventually(t, "the third trial to run again", func() bool { return !r.thirdTrialIsDead() })
}

func TestCancelStopsARunForGoodAndKeepsItsRows(t *testing.T) {
	t.Parallel()
	r := startBlockedRun(t)
	testkit.Eventually(t, "a checkpoint to show the first two trials", func() bool {
		row, _ := r.agent.Call("get_experiment", `{"experiment_id":"`+r.id+`","wait_seconds":1}`)
		return strings.Contains(row, `"current_permutation":2`)
	})
	r.agent.Must("cancel_experiment", `{"experiment_id":"`+r.id+`"}`, nil)
	testkit.Eventually(t, "the trial to die", r.thirdTrialIsDead)
	r.headless.Kill()
	r.wantEnd(r.home.Console(), firstTwoRows, `"CANCELLED"`, `"current_permutation":2`)
}
