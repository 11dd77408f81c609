// Package hook makes a test build of glados-agent panic or die at a chosen function.
// No source file calls it: package hooked inserts the calls while it builds.
package hook

import (
	"net/url"
	"os"
	"path/filepath"
	"syscall"
)

// EnvVar names the folder in which a test leaves its orders.
const EnvVar = "GLADOS_TEST_ORDERS"

// Kill is the order to die by SIGKILL. Any other order is the value to panic with.
const Kill = "kill -9"

// OrderFile is where the order for a point is left.
func OrderFile(dir, point string) string { return filepath.Join(dir, url.PathEscape(point)) }

// At carries out the point's order, if it has one. Removing its file makes an order serve once.
func At(point string) {
	dir := os.Getenv(EnvVar)
	if dir == "" {
		return
	}
	order, err := os.ReadFile(OrderFile(dir, point))
	if err != nil || os.Remove(OrderFile(dir, point)) != nil {
		return
	}
	if string(order) == Kill {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	panic(string(order))
}
