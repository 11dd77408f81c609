//go:build daemons

package slurm

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/daemons/slurm/slurmtest"
	"glados-agent/internal/test/testkit"
)

// unavailable is why the tests are skipped.
var unavailable error

func TestMain(m *testing.M) {
	if !slurmtest.Isolated() {
		var cmd *exec.Cmd
		// The tests mostly wait, so they all run at once.
		if cmd, unavailable = slurmtest.Isolate(append(os.Args[1:], "-test.parallel=16")...); unavailable == nil {
			if cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr; cmd.Run() != nil {
				os.Exit(1)
			}
			return
		}
	}
	m.Run()
}

// lab is a home whose broker submits to a cluster of its own.
type lab struct {
	*slurmtest.Cluster
	t    *testing.T
	home testkit.Home
	gate string // a folder that trials can read
	bin  string // first on the broker's PATH
	env  []string
}

func newLab(t *testing.T, config ...string) *lab {
	t.Parallel()
	if unavailable != nil {
		t.Skip(unavailable)
	}
	l := &lab{Cluster: slurmtest.Start(t, config...), t: t, home: testkit.NewHome(t), gate: testkit.Project(t, nil), bin: t.TempDir()}
	l.env = append(os.Environ(), l.Env(), "PATH="+l.bin+":"+os.Getenv("PATH"))
	return l
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) command(args ...string) *exec.Cmd {
	cmd := l.home.Command(args...)
	cmd.Env = l.env
	return cmd
}

// run returns all that the command prints.
func (l *lab) run(succeeds bool, args ...string) string {
	l.t.Helper()
	out, err := l.command(args...).CombinedOutput()
	if (err == nil) != succeeds {
		l.t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return string(out)
}

func (l *lab) want(text string, parts ...string) {
	l.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			l.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (l *lab) policyFile(slurm string) string {
	return filepath.Join(testkit.Project(l.t, map[string]string{"policy.yaml": "slurm: " + slurm}), "policy.yaml")
}

// serve starts a broker, with that slurm key in its policy.
func (l *lab) serve(slurm string, args ...string) {
	l.t.Helper()
	cmd := l.command(append([]string{"--headless", "--listen", "127.0.0.1:0", "--policy", l.policyFile(slurm)}, args...)...)
	var out testkit.Output
	cmd.Stdout, cmd.Stderr = &out, &out
	l.must(cmd.Start())
	go func() { _ = cmd.Wait() }() // the home kills it
	testkit.Eventually(l.t, "the broker", func() bool {
		return strings.Contains(out.String(), "ready: ") || strings.Contains(out.String(), "error: ")
	})
	l.want(out.String(), "ready: ")
}

// sweep writes a project whose program finds its parameter in $1. There, "await" waits for openGate.
func (l *lab) sweep(yaml, program string) string {
	return testkit.Project(l.t, map[string]string{
		"main.sh":    fmt.Sprintf("#!/bin/sh\nawait() { until [ -e '%s/open' ]; do sleep 0.2; done; }\n%s\n", l.gate, program),
		"sweep.yaml": "name: tune\nprogram: main.sh\ncommand: ['${program}', '${x}']\nmetric: {name: loss, goal: minimize}\n" + yaml + "\n",
	})
}

func grid(trials int) string {
	return fmt.Sprintf("method: grid\nparameters: {x: {min: 0, max: %d}}\n", trials-1)
}

func (l *lab) detach(source string) { l.run(true, "run", "--detach", "--data", l.gate, source) }

func (l *lab) openGate() { l.must(os.WriteFile(filepath.Join(l.gate, "open"), nil, 0o600)) }

type runStatus struct {
	Finished int
	Paused   string
	Jobs     []struct{ ID, State, Node, Reason string }
}

// await waits for the runs that status lists to satisfy cond.
func (l *lab) await(what string, cond func([]runStatus) bool) {
	l.t.Helper()
	slurmtest.Eventually(l.t, what, func() bool {
		var status struct{ Runs []runStatus }
		l.must(json.Unmarshal([]byte(l.run(true, "status", "--json")), &status))
		return cond(status.Runs)
	})
}

func (l *lab) awaitEnd() {
	l.t.Helper()
	l.await("the runs to end", func(runs []runStatus) bool { return len(runs) == 0 })
}

func (l *lab) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(l.home.Dir.Sealed(), "slurm-v1", pattern))
	l.must(err)
	return paths
}

// awaitTrials waits until so many trials have printed something, each in a job.
func (l *lab) awaitTrials(n int) {
	l.t.Helper()
	slurmtest.Eventually(l.t, fmt.Sprint(n, " trials to run"), func() bool {
		printing, err := filepath.Glob(filepath.Join(l.Scratch, "*/glados_work/*/*.out"))
		return err == nil && len(printing) == n
	})
}

// wantEachOnce checks that the last run has each trial once, and returns the rows.
func (l *lab) wantEachOnce(trials int) [][]string {
	l.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(l.run(true, "results", "last"))).ReadAll()
	l.must(err)
	for n, row := range rows[1:] {
		if row[0] != fmt.Sprint(n) {
			l.t.Errorf("row %d is %q", n, row)
		}
	}
	if len(rows) != trials+1 {
		l.t.Fatalf("want %d trials: %q", trials, rows)
	}
	return rows
}

// logCalls has the broker's calls of a command written to a file, whose content it returns a reader of.
func (l *lab) logCalls(name string) func() []string {
	program, err := exec.LookPath(name)
	log := filepath.Join(l.t.TempDir(), name)
	l.must(err)
	l.must(os.WriteFile(filepath.Join(l.bin, name), fmt.Appendf(nil, "#!/bin/sh\ndate +%%s >>'%s'\nexec %s \"$@\"\n", log, program), 0o700))
	return func() []string {
		text, _ := os.ReadFile(log)
		return strings.Fields(string(text))
	}
}
