// Package service looks at and acts on systemd units and Compose projects.
// A status has only the fields named here, so it never shows an environment or a command line.
package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Service is a Unit or a Project. Its errors and all that it writes are for the operator.
type Service interface {
	Status(context.Context, io.Writer) error
	// Logs writes the last LogLines lines.
	Logs(context.Context, io.Writer) error
	// Act returns when the action is over. It asks proceed before each request that changes anything.
	Act(ctx context.Context, w io.Writer, action string, proceed func() error) error
	// Sockets lists the paths through which it may be controlled.
	Sockets() []string
}

// LogLines is how much of a unit's log, or of each container's, is recent.
const LogLines = 200

// inRuntimeDir is a path among the user's own sockets.
func inRuntimeDir(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid())), name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
