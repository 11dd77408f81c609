// Package service looks at and acts on systemd units and Compose projects.
// A status has only the fields named here, so it never shows an environment or a command line.
package service

import (
	"context"
	"io"
)

// Service is a Unit or a Project. Its errors and all that it writes are for the operator.
type Service interface {
	Status(context.Context, io.Writer) error
	// Logs writes the last LogLines lines.
	Logs(context.Context, io.Writer) error
	// Act returns when the action is over. It asks proceed before each request that changes anything.
	Act(ctx context.Context, w io.Writer, action string, proceed func() error) error
}

// LogLines is how much of a unit's log, or of each container's, is recent.
const LogLines = 200
