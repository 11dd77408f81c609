//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Without Linux a trial has its deadline, its process group, and the limits on output and disk.

const hasNamespaces = false

type isolation struct{}

func newIsolation(s setup) (*isolation, error) { return &isolation{}, limitFiles(s.Limits) }

func (*isolation) prepareFolder(t Trial) (folder, error) { return copyBundle(t) }

func (*isolation) spawn(t Trial, _ folder, files []uintptr) (int, error) { return execute(t, files) }

func (*isolation) sharedMemory() string { return "" }

func (*isolation) killRemaining() bool { return true }

func (*isolation) reusable() bool { return true }

type (
	overlay struct{}
	mounts  struct{}
)

func (*mounts) unmount() *sync.WaitGroup { return new(sync.WaitGroup) }

func supervisorCommand(bool) (*exec.Cmd, error) {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, err
}

type systemUsage struct{}

func readSystemUsage() systemUsage { return systemUsage{} }

func (systemUsage) surged() bool { return false }

func measureProcesses(Limits) Ending { return Exited }

func killDescendants(int) {}

func enterScope(int, Limits) bool { return false }

func kernelLandlock() landlock { return landlock{} }

func killedForMemory() bool { return false }

func totalMemory() int64 { return 0 }
