package engine

import (
	"errors"
	"fmt"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// maxReruns bounds the trials of a rerun, since its row lists them.
const maxReruns = 10_000

// origin says which of its file's trials a rerun's trial is. It is a stored format.
type origin struct {
	Trial   int64              `json:"trial"`
	Setting experiment.Setting `json:"setting,omitzero"` // if a sampler chose it
}

func (o origin) values(m *experiment.Experiment) experiment.Trial {
	if m.Search.Method.Samples() {
		return m.TrialOf(o.Setting, o.Trial)
	}
	return m.Trial(o.Trial)
}

func (r record) origin() origin {
	if r.Origin != nil {
		return *r.Origin
	}
	return origin{r.Trial, r.Setting}
}

// reruns is the planner of a rerun, which has nothing to choose.
type reruns []origin

func (r reruns) next(n int64) (task, bool) { return task{Trial: n, Origin: &r[n]}, true }
func (reruns) learn(record)                {}
func (reruns) adapts() bool                { return false }

// Rerun is some finished trials of an experiment, to be run again.
type Rerun struct {
	of     experimentRow
	trials []origin
}

// PlanRerun picks one finished trial or, with nil, those that have failed.
func (e *Engine) PlanRerun(id string, trial *int64) (Rerun, error) {
	s, err := e.Snapshot(id)
	if err != nil {
		return Rerun{}, err
	}
	defer s.Close()
	if trial != nil {
		if err := s.Only(*trial); err != nil {
			return Rerun{}, err
		}
	}
	var picked []origin
	err = s.each(func(rec record) error {
		if trial != nil || rec.failed() {
			picked = append(picked, rec.origin())
		}
		if len(picked) > maxReruns {
			return fmt.Errorf("more than %d trials failed; run the whole sweep again", maxReruns)
		}
		return nil
	})
	if err != nil {
		return Rerun{}, err
	} else if len(picked) == 0 {
		return Rerun{}, errors.New("no trial has failed")
	}
	return Rerun{s.row, picked}, nil
}

// SubmitRerun stores an unlisted experiment with the same code and values, which runs each trial to its end. The first stays as it is.
func (e *Engine) SubmitRerun(r Rerun, name string) (string, error) {
	of := r.of
	row := experimentRow{
		ID: newID(), Name: name, Tags: of.Tags, Status: glados.Created, FileID: of.FileID, Manifest: of.Manifest, Executable: of.Executable,
		Total: int64(len(r.trials)), Request: of.Request, Unlisted: true, Reruns: r.trials,
	}
	return row.ID, e.mutate(func() error {
		if _, stored := e.files.Get(row.FileID); !stored {
			return ErrCodeGone
		}
		return e.commit(e.experiments.Put(row.ID, row))
	})
}
