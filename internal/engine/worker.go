package engine

import (
	"context"

	"glados-agent/internal/engine/sandbox"
)

// worker runs trials, one at a time, in a supervisor that it starts when it needs one.
type worker struct {
	home   string
	runner *sandbox.Runner
	limits sandbox.Limits // the runner's
}

func (w *worker) run(ctx context.Context, limits sandbox.Limits, t sandbox.Trial, o sandbox.Observer) (outcome sandbox.Outcome, err error) {
	if w.runner == nil || w.runner.Closed() || w.limits != limits {
		w.close()
		if w.runner, err = sandbox.Start(limits, w.home); err != nil {
			return outcome, err
		}
		w.limits = limits
	}
	return w.runner.Observe(ctx, t, o)
}

func (w *worker) close() {
	if w.runner != nil {
		w.runner.Close()
	}
}
