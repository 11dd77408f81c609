package facade

import (
	"context"
	"errors"

	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/glados"
)

var (
	errCut = tools.Fail(tools.Unavailable, "the download did not finish, and nothing was kept; request it again")

	notAvailable = map[glados.Kind]*tools.Failure{
		glados.Results: tools.Fail(tools.NotAvailable, "the server has no results to give; check with get_experiment that the run has ended, "+
			"and if it has, request the logs: stock GLADOS withholds the results when any trial failed"),
		glados.Logs: tools.Fail(tools.NotAvailable, "the server has no log to give; check with get_experiment that the run has ended, "+
			"and if it has only just ended, try again"),
		glados.Archive: tools.Fail(tools.NotAvailable, "the server has no archive to give; check with get_experiment that the run has ended, "+
			"and if it has, request the logs"),
	}
)

// fetch downloads an artifact into its sealed file. It calls begun, which
// stores the artifact, once the server has agreed to send it. After errCut or
// errNoRoom the artifact has no content.
func (b *Broker) fetch(ctx context.Context, be *backend, a handoff.Artifact, hasRoom func(id string, bytes int64) bool, begun func() error) error {
	body, size, err := be.client.Download(ctx, a.ExperimentID, glados.Kind(a.Kind))
	if errors.Is(be.heard(err), glados.ErrNotAvailable) {
		return notAvailable[glados.Kind(a.Kind)]
	}
	if err != nil {
		return err
	}
	defer body.Close()
	t := b.beginTransfer(a.ID, "downloading "+string(a.Kind), size)
	defer t.end()
	if err := begun(); err != nil {
		return err
	}
	switch err := b.artifacts.Fill(a.ID, t.watch(body, hasRoom)); {
	case err == nil:
		b.background(func() { b.inspect(a.ID) })
		return nil
	case errors.Is(err, errNoRoom):
		return err
	default:
		return errors.Join(errCut, err)
	}
}

// dropIfCut removes a new artifact if err says that its download was cut, and returns err.
func (b *Broker) dropIfCut(a handoff.Artifact, err error) error {
	if errors.Is(err, errCut) {
		return errors.Join(err, b.artifacts.Remove(a.ID))
	}
	return err
}

// inspect finds an artifact's warnings. Until it has, the console says that the content is unchecked.
func (b *Broker) inspect(id string) { _ = b.artifacts.Inspect(b.ctx, id, b.secrets()) }

func (b *Broker) inspectPending() {
	for a := range b.artifacts.Held() {
		if !a.Inspected {
			b.inspect(a.ID)
		}
	}
}
