package stocktest

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
	"time"

	"glados-agent/internal/glados"
)

// Experiment is one in the stand-in's database.
type Experiment struct {
	glados.Experiment
	Owner      string   // a login; "" if it was submitted with a bad token
	SharedWith []string // logins
	Manifest   []byte   // as submitted
	Outputs    Outputs
	Starts     int // the start requests that reached the backend

	fileID    string
	textID    bool // the manifest set _id, so only a listing finds it
	failed    bool // a trial did
	jobExists bool
	logs      int
}

// Outputs are what a run left.
type Outputs map[glados.Kind]Output

// Output is read anew for each download, so it may be generated and of any size.
// Only an archive's Size is sent.
type Output struct {
	Open func() io.Reader
	Size int64
}

// Bytes is an Output of those bytes.
func Bytes[T string | []byte](content T) Output {
	data := []byte(content)
	return Output{func() io.Reader { return bytes.NewReader(data) }, int64(len(data))}
}

func (e *Experiment) visibleTo(u user) bool {
	return u.id != "" && (e.Owner == u.login || slices.Contains(e.SharedWith, u.login))
}

func (s *Server) find(id string) *Experiment {
	for _, e := range s.experiments {
		if e.ID == id && !e.textID {
			return e
		}
	}
	return nil
}

// Add stores an experiment as if it were made in the web app: Login's and COMPLETED, unless e says otherwise.
func (s *Server) Add(e Experiment) (id string) {
	s.locked(func() {
		e.ID, e.Owner, e.Status = s.newID(), cmp.Or(e.Owner, Login), cmp.Or(e.Status, glados.Completed)
		id, s.experiments = e.ID, append(s.experiments, &e)
	})
	return id
}

// Edit changes an experiment, as the web app does when it shares, cancels or archives one.
func (s *Server) Edit(id string, edit func(*Experiment)) {
	s.tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(id)
	if e == nil {
		s.tb.Fatalf("the stand-in has no experiment %q", id)
		return
	}
	edit(e)
}

// Experiments returns all that are stored, ownerless ones too, oldest first.
func (s *Server) Experiments() (all []Experiment) {
	s.locked(func() {
		for _, e := range s.experiments {
			all = append(all, *e)
		}
	})
	return all
}

// Starts is how many start requests for the experiment reached the backend.
func (s *Server) Starts(id string) (n int) {
	s.Edit(id, func(e *Experiment) { n = e.Starts })
	return n
}

// Settle waits for every run to end. None may be held.
func (s *Server) Settle() { s.jobs.Wait() }

// ExpireJobs does what Kubernetes does a minute after a run: another start then runs the experiment again.
func (s *Server) ExpireJobs() {
	s.locked(func() {
		for _, e := range s.experiments {
			e.jobExists = e.jobExists && !e.Status.Ended()
		}
	})
}

// Stage is a point in a run at which it can be held.
type Stage int

// The stages, in order.
const (
	Queued    Stage = iota // still CREATED
	Working                // RUNNING, with its total
	BeforeLog              // COMPLETED, and the log not yet stored
)

// Hold stops every run at the stage until release is called. A run that is not held stores its log as it completes.
func (s *Server) Hold(stage Stage) (release func()) {
	gate := make(chan struct{})
	s.locked(func() { s.gates[stage] = gate })
	return sync.OnceFunc(func() {
		s.locked(func() { delete(s.gates, stage) })
		close(gate)
	})
}

// pass waits at the stage if it is held, and lets go of the lock meanwhile.
func (s *Server) pass(stage Stage) {
	if gate := s.gates[stage]; gate != nil {
		s.mu.Unlock()
		defer s.mu.Lock()
		select {
		case <-gate:
		case <-s.ctx.Done():
		}
	}
}

func (s *Server) runJob(e *Experiment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pass(Queued)
	e.Status = glados.Running
	program, runner := s.program(e.fileID), s.runner
	m, fate := judge(e, program)
	if fate == crashes || s.faults[RunnerCrash] {
		return
	}
	outcome := Outcome{Outputs: Outputs{glados.Logs: Bytes(logLine("ERROR", "The experiment was rejected"))}}
	if fate == runs {
		e.StartedOn, e.Total = time.Now().UnixMilli(), m.Count()
		s.pass(Working)
		s.mu.Unlock()
		outcome = runner(s.ctx, Job{Manifest: m, FileName: program.name, Program: program.content})
		s.mu.Lock()
		if !outcome.NoTrial {
			e.Current += cmp.Or(outcome.Done, e.Total)
		}
	}
	if e.Status == glados.Cancelled {
		return
	}
	e.Status, e.failed = glados.Completed, outcome.Failed
	e.Outputs = Outputs{glados.Results: outcome.Outputs[glados.Results], glados.Archive: outcome.Outputs[glados.Archive]}
	s.pass(BeforeLog)
	if e.logs++; e.logs == 1 { // of two logs, the route finds neither
		e.Outputs[glados.Logs] = outcome.Outputs[glados.Logs]
	}
}
