//go:build !linux

package confine

import (
	"context"

	"glados-agent/internal/hosts"
)

// Check reports why the sandbox cannot be built here.
func Check(hosts.Gateway) error {
	return &Unavailable{
		Cause:  "confine needs Linux or WSL 2",
		Remedy: `run the agent and the console in a Linux virtual machine; or use "glados-agent connect" and switch on the host's own sandbox`,
	}
}

// Run refuses.
func Run(o Options) (int, error) { return 0, Check(o.Gateway) }

// Inside refuses.
func Inside(ListenFunc) (int, error) { return 0, InsideProbe() }

// InsideProbe refuses.
func InsideProbe() error { return Check(hosts.Gateway{}) }

// Tunnel refuses.
func Tunnel(context.Context, string, string) error { return InsideProbe() }
