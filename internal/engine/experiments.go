package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
)

// experiment is a stored row. Times are in Unix milliseconds.
type experiment struct {
	ID         string        `json:"id"`
	Name       string        `json:"name"`
	Tags       []string      `json:"tags"`
	Status     glados.Status `json:"status"`
	FileID     string        `json:"file"`
	Manifest   []byte        `json:"manifest"`
	Executable string        `json:"executable"`
	Total      int64         `json:"total"`

	// Set at the start, so that a resumed run keeps its interpreter.
	StartedOn   int64       `json:"started_on,omitzero"`
	Interpreter interpreter `json:"interpreter,omitzero"`

	// Set at the end.
	EndedOn  int64  `json:"ended_on,omitzero"`
	Finished int64  `json:"finished,omitzero"`
	Passed   int64  `json:"passed,omitzero"`
	Spooled  int64  `json:"spooled,omitzero"` // the spool's length, so that a cut one shows
	Fault    string `json:"fault,omitzero"`   // why the trials could not be run; for the log alone
}

func (e *Engine) find(id string) (experiment, error) {
	row, ok := e.experiments.Get(id)
	if !ok {
		return row, glados.ErrNotFound
	}
	return row, nil
}

// listing is the row as queryExp shows it. Pass the run as it was before the
// row was read: it is forgotten only after its last count has been saved.
func (x experiment) listing(r *run) glados.Experiment {
	if r != nil && x.Status == glados.Running {
		x.Finished = r.finished.Load()
	}
	return glados.Experiment{
		ID: x.ID, Name: x.Name, Tags: append([]string{}, x.Tags...), Status: x.Status,
		StartedOn: x.StartedOn, Current: x.Finished, Total: x.Total,
	}
}

// Permit checks that the experiment exists. The engine has one user, who may do anything.
func (e *Engine) Permit(_ context.Context, _ glados.User, id string, _ bool) error {
	_, err := e.find(id)
	return err
}

// Create stores an experiment that will run m.Executable out of the uploaded zip.
func (e *Engine) Create(_ context.Context, _ glados.User, fileID string, m *manifest.Manifest) (string, error) {
	row := experiment{
		ID: newID(), Name: m.Name, Tags: m.Tags, Status: glados.Created,
		FileID: fileID, Manifest: m.Marshal(), Executable: m.Executable, Total: m.Count(),
	}
	switch _, uploaded := e.files.Get(fileID); {
	case !uploaded:
		return "", fmt.Errorf("%w: no such program", glados.ErrNotFound)
	case row.Executable == "":
		return "", fmt.Errorf("%w: experimentExecutable must name the program in the zip", glados.ErrInvalid)
	case row.Total > manifest.MaxTrials:
		return "", fmt.Errorf("%w: the engine runs at most %d trials in an experiment", glados.ErrInvalid, manifest.MaxTrials)
	}
	if err := e.mutate(func() error { return e.commit(e.experiments.Put(row.ID, row)) }); err != nil {
		return "", err
	}
	return row.ID, nil
}

// Start runs the experiment. If its interpreter is missing, nothing changes.
func (e *Engine) Start(ctx context.Context, _ glados.User, id string) error {
	row, err := e.find(id)
	if err != nil || row.Status != glados.Created {
		return row.startedAlready(err)
	}
	found, err := e.interpreters.resolve(ctx, e.config.Home, e.interpreterFor(row))
	if err != nil {
		return unavailable(err)
	}
	return e.mutate(func() error {
		row, err := e.find(id)
		if err != nil || row.Status != glados.Created {
			return row.startedAlready(err)
		}
		row.Status, row.StartedOn, row.Interpreter = glados.Running, time.Now().UnixMilli(), found
		if err := e.commit(e.experiments.Put(id, row)); err != nil {
			return err
		}
		e.launch(e.newRun(row))
		return nil
	})
}

// startedAlready is Start's answer when there is nothing to start.
func (x experiment) startedAlready(findErr error) error {
	if findErr == nil && x.StartedOn == 0 {
		return fmt.Errorf("%w: it was cancelled before it started", glados.ErrConflict)
	}
	return findErr
}

// List returns the experiments with that title: the newest start first, those never started last.
func (e *Engine) List(_ context.Context, _ glados.User, title string) ([]glados.Experiment, error) {
	var matches []glados.Experiment
	for row := range e.experiments.Newest() {
		if title != glados.AllTitles && title != row.Name {
			continue
		}
		if current, err := e.get(row.ID); err == nil {
			matches = append(matches, current)
		}
	}
	slices.SortStableFunc(matches, func(a, b glados.Experiment) int { return cmp.Compare(b.StartedOn, a.StartedOn) })
	return matches, nil
}

// Get returns one experiment.
func (e *Engine) Get(_ context.Context, _ glados.User, id string) (glados.Experiment, error) {
	return e.get(id)
}

func (e *Engine) get(id string) (glados.Experiment, error) {
	r := e.live(id)
	row, err := e.find(id)
	return row.listing(r), err
}

// Wait returns when the experiment has ended or is gone, or ctx is done.
func (e *Engine) Wait(ctx context.Context, _ glados.User, id string) {
	for ctx.Err() == nil && e.ctx.Err() == nil {
		e.mu.Lock()
		ended := e.ended
		e.mu.Unlock()
		if row, err := e.find(id); err != nil || row.Status.Ended() {
			return
		}
		select {
		case <-ended:
		case <-ctx.Done():
		case <-e.ctx.Done():
		}
	}
}

// Update renames or retags the experiment.
func (e *Engine) Update(_ context.Context, _ glados.User, id string, change glados.Change) error {
	return e.mutate(func() error {
		row, err := e.find(id)
		if err != nil {
			return err
		}
		if change.Name != nil {
			row.Name = *change.Name
		}
		if change.Tags != nil {
			row.Tags = slices.Clone(*change.Tags)
		}
		return e.commit(e.experiments.Put(id, row))
	})
}

// Cancel returns when the experiment's processes are dead and its folders wiped. Finished trials are kept.
func (e *Engine) Cancel(_ context.Context, _ glados.User, id string) error {
	var r *run
	err := e.mutate(func() error {
		row, err := e.find(id)
		switch {
		case err != nil:
			return err
		case row.Status.Ended():
			return fmt.Errorf("%w: it has ended", glados.ErrConflict)
		case row.Status == glados.Created:
			defer e.announceEnd()
			row.Status = glados.Cancelled
			return e.commit(e.experiments.Put(id, row))
		}
		if r = e.live(id); r == nil { // interrupted, and not resumed
			r = e.newRun(row)
			defer e.launch(r)
		}
		r.cancel(errCancelled)
		return nil
	})
	if r == nil {
		return err
	}
	<-r.done
	if row, err := e.find(id); err == nil && !row.Status.Ended() {
		return fmt.Errorf("%w: its trials were stopped, but that could not be saved", glados.ErrUnknown)
	}
	return nil
}

// Delete removes an experiment that is not running, and its outputs.
func (e *Engine) Delete(_ context.Context, _ glados.User, id string) error {
	return e.mutate(func() error {
		row, err := e.find(id)
		if err != nil {
			return err
		}
		if row.Status == glados.Running {
			return fmt.Errorf("%w: it is running", glados.ErrConflict)
		}
		if err := e.commit(e.experiments.Delete(id)); err != nil {
			return err
		}
		_ = os.Remove(e.spools.path(id)) // what stays is sealed, and is swept at the next start
		e.announceEnd()
		return nil
	})
}
