package main

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// protectMemory keeps other processes of the user from reading this one's
// memory, and keeps it from leaving a core file. Call it before a secret is read.
func protectMemory() error {
	if err := errors.Join(denyDebuggers(), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})); err != nil {
		return fmt.Errorf("protecting the process's memory: %w", err)
	}
	return nil
}
