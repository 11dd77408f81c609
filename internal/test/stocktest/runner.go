package stocktest

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"go.yaml.in/yaml/v3"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// Job is an experiment that the runner accepted.
type Job struct {
	Manifest *experiment.Experiment
	FileName string
	Program  []byte
	// Raced has trial 1 read the first config before it is written, which on GLADOS costs its row the parameters.
	Raced bool
}

// Outcome is how a run ended.
type Outcome struct {
	Outputs Outputs
	Failed  bool  // a trial did, so the results are not served
	Done    int64 // the trials counted; 0 means all
	NoTrial bool  // none is counted, as when the runner loses its race on the first config
}

// Runner runs a job's trials.
type Runner func(context.Context, Job) Outcome

// RunWith has later runs use the runner, in place of running their programs.
func (s *Server) RunWith(r Runner) { s.locked(func() { s.runner = r }) }

// Race has later runs lose the race on the first config.
func (s *Server) Race() {
	s.RunWith(func(ctx context.Context, job Job) Outcome {
		if job.Raced = true; job.Manifest.Format == experiment.YAML { // the pool of workers breaks
			return Outcome{NoTrial: true, Outputs: Outputs{glados.Logs: Bytes(logLine("ERROR", "Failed to generate config 1 file"))}}
		}
		return runPython(ctx, job)
	})
}

// Supply has later runs succeed with these outputs, in place of running their programs.
func (s *Server) Supply(o Outputs) {
	s.RunWith(func(context.Context, Job) Outcome { return Outcome{Outputs: o} })
}

type fate int

const (
	runs     fate = iota
	rejected      // COMPLETED, 0 of 0
	crashes       // RUNNING for good
)

var neededKeys = []string{"name", "hyperparameters", "trialResult", "timeout", "sendEmail", "scatter",
	"scatterIndVar", "scatterDepVar", "dumbTextArea", "configFileFormat"}

// judge has every sweep that the real runner gets wrong end in the worst of its ways, a crash.
func judge(e *Experiment, program file) (*experiment.Experiment, fate) {
	var given map[string]yaml.Node
	m, err := experiment.Parse(e.Manifest)
	if err != nil || yaml.Unmarshal(e.Manifest, &given) != nil || !hasEmail(e.Owner) || program.id == "" ||
		slices.ContainsFunc(neededKeys, func(key string) bool { return given[key].Kind == 0 }) {
		return nil, rejected
	}
	if m.CheckGLADOS() != nil {
		return nil, crashes
	}
	return m, runs
}

func logLine(level, message string) string {
	return time.Now().Format("2006-01-02T15:04:05.000-07:00") + " | " + level + " | glados.experiment | " + message + "\n"
}

// python is the interpreter itself, since a version manager's shim takes longer than a trial.
var python = sync.OnceValue(func() string {
	path, _ := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output() // without one, every trial fails
	return strings.TrimSpace(string(path))
})

// sweep is a job's trials, run one by one, each in an empty folder beside the program's files.
type sweep struct {
	*experiment.Experiment
	dir, program string
	raced        bool
	table        [][]string
	members      fstest.MapFS
}

func runPython(ctx context.Context, job Job) Outcome {
	log := logLine("INFO", fmt.Sprintf("Running %d trials", job.Manifest.Count()))
	outcome := Outcome{Outputs: Outputs{}}
	s := sweep{Experiment: job.Manifest, raced: job.Raced, members: fstest.MapFS{}}
	err := s.unpack(job)
	defer os.RemoveAll(s.dir)
	for i := int64(0); i < s.Count() && err == nil && ctx.Err() == nil; i++ {
		log += logLine("INFO", fmt.Sprintf("Running Trial %d", i))
		if err := s.trial(ctx, i); err != nil {
			outcome.Failed = true
			log += logLine("ERROR", fmt.Sprintf("Trial#%d %v", i, err))
		}
		if s.table == nil {
			err = errors.New("the first trial left no result")
		}
	}
	if err == nil {
		err = s.pack(outcome.Outputs)
	}
	if err != nil {
		outcome.Done = 1
		log += logLine("ERROR", err.Error())
	}
	outcome.Outputs[glados.Logs] = Bytes(log)
	return outcome
}

func (s *sweep) unpack(job Job) (err error) {
	if s.dir, err = os.MkdirTemp("", "stocktest"); err != nil {
		return err
	}
	if archive, err := zip.NewReader(bytes.NewReader(job.Program), int64(len(job.Program))); err == nil {
		if len(archive.File) > 0 && archive.File[0].Name == "META-INF/MANIFEST.MF" {
			return errors.New("the zip was taken for a jar, and not unpacked")
		}
		for _, f := range archive.File {
			f.SetMode(f.Mode() &^ 0o111) // GLADOS unpacks with no run bits
		}
		s.program = s.Executable
		if err := os.CopyFS(s.dir, archive); err != nil {
			return err
		}
		s.runCommands()
		return nil
	}
	s.program = job.FileName
	return os.WriteFile(filepath.Join(s.dir, s.program), job.Program, 0o600)
}

// runCommands runs the bundle's commandsToRun.txt, if it has one, and goes on however that ends.
func (s *sweep) runCommands() {
	cmd := exec.Command("sh", "commandsToRun.txt")
	cmd.Dir = s.dir
	_ = cmd.Run()
}

func trialFolder(i int64) string { return fmt.Sprint("trial", i) }

// trial fails, as on GLADOS, if the program writes anything to stderr.
func (s *sweep) trial(ctx context.Context, i int64) error {
	config, trial := fmt.Sprintf("configFiles/%d.%s", i, s.Format), s.Trial(i)
	s.members[config] = &fstest.MapFile{Data: trial.Config()}
	if err := os.CopyFS(s.dir, fstest.MapFS{config: s.members[config], trialFolder(i): {Mode: os.ModeDir}}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, python(), "../"+s.program, "../"+config)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = filepath.Join(s.dir, trialFolder(i)), &stdout, &stderr, time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("timed out")
	}
	s.members[fmt.Sprintf("log%d.txt", i)] = &fstest.MapFile{Data: slices.Concat(stdout.Bytes(), stderr.Bytes())}
	err := s.collect(i, trial.Cells())
	if stderr.Len() > 0 {
		return errors.New(stderr.String())
	}
	return err
}

func (s *sweep) collect(i int64, cells []string) error {
	data, err := os.ReadFile(filepath.Join(s.dir, trialFolder(i), s.TrialResult))
	if err != nil {
		return err
	}
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	line := s.ResultLine
	if line < 0 {
		line += len(rows)
	}
	if err != nil || line < 0 || line >= len(rows) {
		return errors.New("the result file lacks the line asked for")
	}
	columns := s.Columns()
	if s.Format == experiment.YAML { // GLADOS looks for parameters only in nested mappings
		columns, cells = nil, nil
	}
	if s.raced && i == 1 {
		cells = nil
	}
	if s.table == nil {
		s.table = [][]string{slices.Concat([]string{"Experiment Run"}, rows[0], columns)}
	}
	s.table = append(s.table, slices.Concat([]string{strconv.FormatInt(i, 10)}, rows[line], cells))
	return nil
}

func (s *sweep) pack(into Outputs) error {
	var results, archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	err := errors.Join(csv.NewWriter(&results).WriteAll(s.table), zipped.AddFS(s.members), zipped.Close())
	into[glados.Results], into[glados.Archive] = Bytes(results.Bytes()), Bytes(archive.Bytes())
	return err
}
