// Package hook makes a test build of glados-agent panic or die at a chosen function.
// No source file calls it: package hooked inserts the calls while it builds.
package hook

import (
	"net/url"
	"os"
	"path/filepath"
	"syscall"
)

// EnvVar names the folder in which a test sets its failpoints.
const EnvVar = "GLADOS_TEST_FAILPOINTS"

// Kill is the action of dying by SIGKILL. Any other action is the value to panic with.
const Kill = "kill -9"

// ActionFile holds a point's action.
func ActionFile(dir, point string) string { return filepath.Join(dir, url.PathEscape(point)) }

// At carries out the point's action, if it has one. It removes the file, so that an action fires once.
func At(point string) {
	dir := os.Getenv(EnvVar)
	if dir == "" {
		return
	}
	action, err := os.ReadFile(ActionFile(dir, point))
	if err != nil || os.Remove(ActionFile(dir, point)) != nil {
		return
	}
	if string(action) == Kill {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	panic(string(action))
}
