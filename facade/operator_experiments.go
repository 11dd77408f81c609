package facade

import (
	"context"
	"errors"
	"slices"

	"glados-agent/internal/glados"
)

// Experiment is a row of the server's listing as it was last seen.
type Experiment struct {
	glados.Experiment
	// Submission is zero unless an agent submitted it through this home.
	Submission Submission
}

// Experiments lists the ids of the server's experiments, the newest first. Until the first listing has come, loaded is false.
func (o Operator) Experiments() (ids []string, loaded bool) {
	be := o.b.backend.Load()
	return be.newestFirst(), be.listed()
}

// Running lists the agents' experiments that have been started and have not ended. It is cheap.
func (o Operator) Running() (all []Experiment) {
	be := o.b.backend.Load()
	for _, id := range slices.Sorted(slices.Values(o.b.live.runningIn(be.scope))) {
		all = append(all, o.Experiment(id))
	}
	return all
}

// Experiment returns one row as it was last seen. Its Status is empty if it has not been.
func (o Operator) Experiment(id string) Experiment {
	be := o.b.backend.Load()
	s, _ := o.b.submission(be.scope, id)
	row := be.row(id)
	if row.ID == "" {
		row = glados.Experiment{ID: id, Name: s.Name, Total: s.Trials}
	}
	return Experiment{row, s}
}

// Refresh asks the server for its listing now.
func (o Operator) Refresh(ctx context.Context) error {
	ctx, cancel := o.b.bound(ctx)
	defer cancel()
	_, err := o.b.list(ctx, o.b.backend.Load(), operatorName, glados.AllTitles)
	return Explain(err)
}

// LogTail returns the latest lines of a run on the embedded engine, and nothing for a server.
func (o Operator) LogTail(id string, lines int) []string {
	if !o.b.backend.Load().local() {
		return nil
	}
	return o.b.engine.Follow(id, lines)
}

// Cancel stops an experiment. Stock GLADOS cannot: Abandon it instead.
func (o Operator) Cancel(ctx context.Context, id string) error {
	be := o.b.backend.Load()
	if be.stock() {
		return errors.New("stock GLADOS cannot cancel over its API; cancel it in the web app, or abandon it here")
	}
	ctx, cancel := o.b.bound(ctx)
	defer cancel()
	return Explain(o.act(deed{action: "cancel", experimentID: id}, func() error { return o.b.cancel(ctx, be, id) }))
}
