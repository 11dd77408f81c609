package engine

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// An experimentRow is a stored row. Times are in Unix milliseconds.
type experimentRow struct {
	ID         string        `json:"id"`
	Name       string        `json:"name"`
	Tags       []string      `json:"tags"`
	Status     glados.Status `json:"status"`
	FileID     string        `json:"file"`
	Manifest   []byte        `json:"manifest"`
	Executable string        `json:"executable"`
	Total      int64         `json:"total"`
	// Request is what the Manifest does not say of the trials.
	Request experiment.Request `json:"request,omitzero"`
	// Unlisted is the operator's own run. To List and Get, and so to agents, it does not exist.
	Unlisted bool `json:"unlisted,omitzero"`
	// Reruns, if set, are its trials, in place of those that the Manifest and the Request give.
	Reruns []origin `json:"reruns,omitzero"`

	// Set at the start, so that a resumed run keeps its interpreter.
	StartedOn   int64       `json:"started_on,omitzero"`
	Interpreter interpreter `json:"interpreter,omitzero"`

	// Cancelled is set as soon as that is asked for. Status follows if there are trials to stop.
	Cancelled bool `json:"cancelled,omitzero"`
	// Shown is the progress that agents saw when it was cancelled or ended.
	Shown int64 `json:"shown,omitzero"`

	// Set at the end.
	CommonError string `json:"common_error,omitzero"`
	EndedOn     int64  `json:"ended_on,omitzero"`
	Finished    int64  `json:"finished,omitzero"`
	Passed      int64  `json:"passed,omitzero"`
	Stopped     int64  `json:"stopped,omitzero"`
	Best        *Best  `json:"best,omitzero"`
	Spooled     int64  `json:"spooled,omitzero"` // the spool's length, so that a cut one shows
	Fault       string `json:"fault,omitzero"`   // why the trials could not be run; for the log alone
}

func (x experimentRow) failed() int64 { return x.Finished - x.Passed - x.Stopped }

func (x experimentRow) parse() (*experiment.Experiment, error) {
	m, err := experiment.Parse(x.Manifest)
	if err == nil {
		m, _, err = m.With(x.Request)
	}
	return m, err
}

func (e *Engine) find(id string) (experimentRow, error) {
	row, ok := e.experiments.Get(id)
	if !ok {
		return row, glados.ErrNotFound
	}
	return row, nil
}

func (x experimentRow) listing(status glados.Status, finished int64) glados.Experiment {
	return glados.Experiment{
		ID: x.ID, Name: x.Name, Tags: append([]string{}, x.Tags...), Status: status,
		StartedOn: x.StartedOn, Current: finished, Total: x.Total,
	}
}

// Submit stores an experiment that will run the manifest's executable out of the uploaded zip.
func (e *Engine) Submit(_ context.Context, fileID string, text []byte) (string, error) {
	return e.SubmitSearch(fileID, text, experiment.Request{})
}

// SubmitSearch is Submit with a request beside the file. A search that has no seed gets a random one.
func (e *Engine) SubmitSearch(fileID string, text []byte, request experiment.Request) (string, error) {
	return e.submit(fileID, text, request, false)
}

// SubmitUnlisted is SubmitSearch for a run of the operator's own. It neither waits for other runs nor holds them up.
func (e *Engine) SubmitUnlisted(fileID string, text []byte, request experiment.Request) (string, error) {
	return e.submit(fileID, text, request, true)
}

func (e *Engine) submit(fileID string, text []byte, request experiment.Request, unlisted bool) (string, error) {
	m, err := experimentRow{Manifest: text, Request: request}.parse()
	if err != nil {
		return "", fmt.Errorf("%w: %w", glados.ErrInvalid, err)
	}
	if request.Seed == nil && m.Search.Method.Samples() {
		request.Seed = new(rand.Int64())
	}
	row := experimentRow{
		ID: newID(), Name: m.Name, Tags: m.Tags, Status: glados.Created,
		FileID: fileID, Manifest: text, Executable: m.Executable, Total: m.Count(), Request: request, Unlisted: unlisted,
	}
	switch _, uploaded := e.files.Get(fileID); {
	case !uploaded:
		return "", fmt.Errorf("%w: no such program", glados.ErrNotFound)
	case row.Executable == "" && m.Kind == experiment.Manifest:
		return "", fmt.Errorf("%w: experimentExecutable must name the program in the zip", glados.ErrInvalid)
	case row.Total > experiment.MaxTrials:
		return "", fmt.Errorf("%w: the engine runs at most %d trials in an experiment", glados.ErrInvalid, experiment.MaxTrials)
	}
	if err := e.mutate(func() error { return e.commit(e.experiments.Put(row.ID, row)) }); err != nil {
		return "", err
	}
	return row.ID, nil
}

// Start runs the experiment. If its interpreter is missing, nothing changes.
func (e *Engine) Start(ctx context.Context, id string) error {
	row, err := e.find(id)
	if err != nil || row.Status != glados.Created {
		return row.startedAlready(err)
	}
	found, err := e.startingInterpreter(ctx, row)
	if err != nil {
		return unavailable(err)
	}
	return e.mutate(func() error {
		row, err := e.find(id)
		if err != nil || row.Status != glados.Created {
			return row.startedAlready(err)
		}
		e.lastStart = max(e.lastStart+1, time.Now().UnixMilli())
		row.Status, row.StartedOn, row.Interpreter = glados.Running, e.lastStart, found
		if err := e.commit(e.experiments.Put(id, row)); err != nil {
			return err
		}
		e.launch(e.newRun(row))
		return nil
	})
}

// startedAlready is Start's answer when there is nothing to start.
func (x experimentRow) startedAlready(findErr error) error {
	if findErr == nil && x.StartedOn == 0 {
		return fmt.Errorf("%w: it was cancelled before it started", glados.ErrConflict)
	}
	return findErr
}

// List returns the experiments with that title: the newest start first, those never started last.
func (e *Engine) List(_ context.Context, title string) ([]glados.Experiment, error) {
	var matches []glados.Experiment
	for row := range e.experiments.Newest() {
		if row.Unlisted || title != glados.AllTitles && title != row.Name {
			continue
		}
		if current, err := e.shown(row.ID); err == nil {
			matches = append(matches, current)
		}
	}
	slices.SortStableFunc(matches, func(a, b glados.Experiment) int { return cmp.Compare(b.StartedOn, a.StartedOn) })
	return matches, nil
}

// Update renames or retags the experiment.
func (e *Engine) Update(_ context.Context, id string, change glados.Change) error {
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

// Cancel stops an experiment whose end has not been shown, and keeps its finished trials.
// It does not wait for the processes to die, since that would tell whether there were any.
func (e *Engine) Cancel(_ context.Context, id string) error {
	return e.mutate(func() error {
		shown, err := e.shown(id)
		if err != nil {
			return err
		}
		if shown.Status.Ended() {
			return fmt.Errorf("%w: it has ended", glados.ErrConflict)
		}
		row, _ := e.find(id)
		row.Cancelled, row.Shown = true, shown.Current
		if row.Status == glados.Created {
			row.Status = glados.Cancelled
		}
		if err := e.commit(e.experiments.Put(id, row)); err != nil {
			return err
		}
		if r := e.live(id); r != nil {
			r.cancel(errCancelled)
		} else if row.Status == glados.Running {
			e.resume(row)
		}
		e.announceEnd()
		return nil
	})
}

// Delete removes an experiment that is not shown as running. Its outputs go in
// the background, since the time that takes would tell their size.
func (e *Engine) Delete(_ context.Context, id string) error {
	return e.mutate(func() error {
		shown, err := e.shown(id)
		if err != nil {
			return err
		}
		if shown.Status == glados.Running {
			return fmt.Errorf("%w: it is running", glados.ErrConflict)
		}
		if err := e.commit(e.experiments.Delete(id)); err != nil {
			return err
		}
		r := e.live(id)
		e.active.Go(func() {
			if r != nil {
				<-r.done // it was cancelled, and its trials are being stopped
			}
			_ = os.Remove(e.spools.path(id)) // what stays is sealed, and goes at the next start
		})
		e.announceEnd()
		return nil
	})
}
