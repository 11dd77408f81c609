// Package server is the HTTP handler of GLADOS's REST protocol, as glados-agent server speaks it.
package server

import (
	"context"
	"io"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// Store keeps programs and experiments, and has them run. Its errors wrap a
// glados.Problem. Every method is limited to what the user may see or change.
type Store interface {
	// Permit checks, and changes nothing, that the user may read the experiment, or also change it.
	Permit(ctx context.Context, user glados.User, id string, change bool) error
	// PutFile stores a program. Bytes that this user stored before return that File.
	PutFile(ctx context.Context, user glados.User, name string, content io.Reader) (glados.File, error)
	// Create stores an experiment that will run the user's file.
	Create(ctx context.Context, user glados.User, fileID string, m *experiment.Experiment) (id string, err error)
	// Start runs the experiment. Starting again does nothing, and succeeds.
	Start(ctx context.Context, user glados.User, id string) error
	// List returns the experiments with that exact title, or all for
	// glados.AllTitles: the newest start first, those never started last.
	List(ctx context.Context, user glados.User, title string) ([]glados.Experiment, error)
	// Get returns one experiment.
	Get(ctx context.Context, user glados.User, id string) (glados.Experiment, error)
	// Wait returns when the experiment has ended or is gone, or ctx is done.
	Wait(ctx context.Context, user glados.User, id string)
	// Update renames or retags the experiment.
	Update(ctx context.Context, user glados.User, id string, change glados.Change) error
	// Cancel stops the experiment. One that has ended is glados.ErrConflict.
	Cancel(ctx context.Context, user glados.User, id string) error
	// Delete removes the experiment and its outputs. A running one is glados.ErrConflict.
	Delete(ctx context.Context, user glados.User, id string) error
	// Open streams an output, and gives its size, or -1 if that is not known.
	Open(ctx context.Context, user glados.User, id string, kind glados.Kind) (io.ReadCloser, int64, error)
}
