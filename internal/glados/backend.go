package glados

import (
	"context"
	"io"
	"time"
)

// Backend stores programs and runs experiments: a Client of a server, or the embedded engine.
// All that it returns may be shown to an agent, except what Download gives. Its errors wrap a Problem.
type Backend interface {
	Traits() Traits
	// Upload stores a program. The same bytes give the same File.
	Upload(ctx context.Context, name string, content *io.SectionReader) (File, error)
	// Submit creates an experiment that will run the uploaded file.
	Submit(ctx context.Context, fileID string, manifest []byte) (id string, err error)
	Start(ctx context.Context, id string) error
	// List returns the experiments with exactly that title, or all for AllTitles.
	List(ctx context.Context, title string) ([]Experiment, error)
	// Get returns one experiment. If Traits.Waits, it first waits up to wait for the end.
	Get(ctx context.Context, id string, wait time.Duration) (Experiment, error)
	// Update, Cancel and Delete are ErrUnsupported unless Traits.Edits.
	Update(ctx context.Context, id string, change Change) error
	// Cancel is ErrConflict for an experiment that has ended, and Delete for one that is running.
	Cancel(ctx context.Context, id string) error
	Delete(ctx context.Context, id string) error
	// Download opens an output of an ended experiment. The size is -1 if it is not known.
	Download(ctx context.Context, id string, kind Kind) (body io.ReadCloser, size int64, err error)
}

// Traits are the ways in which back ends differ.
type Traits struct {
	// Remote means that GLADOS's runner runs the trials, that other clients add experiments,
	// and that each request counts against the user's quota and can be lost on its way.
	Remote bool
	// Edits means that it can update, cancel and delete.
	Edits bool
	// Waits means that Get can wait.
	Waits bool
	// Strict means that it refuses a bad token or an unknown id, and starts an experiment at most once.
	Strict bool
	// RemoteAudit means that it keeps an audit log of its own, and Degraded that it cannot write it now.
	RemoteAudit, Degraded bool
}

// Traits gives the traits of a server that reports this health.
func (h Health) Traits() Traits {
	ours := !h.Stock()
	return Traits{Remote: true, Edits: ours, Waits: ours, Strict: ours, RemoteAudit: h.RemoteAudit, Degraded: h.Degraded}
}
