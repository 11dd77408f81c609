// Package testkit drives the built glados-agent as its users do: through a
// pseudo-terminal and an MCP client. Only tests and development tools import it.
package testkit

import (
	"testing"
	"time"
)

const (
	// Patience is how long every wait lasts before it fails the test. It allows for a loaded machine.
	Patience = 60 * time.Second

	pollInterval = 5 * time.Millisecond
)

// Eventually waits until cond holds, and fails the test if it never does.
func Eventually(tb testing.TB, what string, cond func() bool) {
	tb.Helper()
	if !poll(cond) {
		tb.Fatalf("waited %v for %s", Patience, what)
	}
}

func poll(cond func() bool) bool {
	for deadline := time.Now().Add(Patience); !cond(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// must fails the test on an error that is not what it is testing.
func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
