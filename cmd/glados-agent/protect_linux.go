package main

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func denyDebuggers() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// runningImage names the program that this process runs, even if its file has been replaced since.
func runningImage(string) string { return "/proc/self/exe" }

// nameProcess gives a process that was started from runningImage its usual name, in place of "exe".
func nameProcess() {
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) // only ps and top show it
}
