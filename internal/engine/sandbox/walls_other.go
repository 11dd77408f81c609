//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
	"syscall"
)

// Without Linux a trial has its deadline, its process group, and the limits on output and disk.

const hasNamespaces = false

type walls struct{}

func newWalls(s setup) (*walls, error) { return &walls{}, limitFiles(s.Limits) }

func (*walls) spawn(t Trial, files []uintptr) (int, error) { return execute(t, files) }

func (*walls) clear() bool { return true }

func supervisorCommand(bool) (*exec.Cmd, error) {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, err
}

type gauge struct{}

func newGauge() gauge { return gauge{} }

func (gauge) surged() bool { return false }

func measureFamily(Limits) Ending { return Exited }

func killFamily(int) {}

func enterScope(int, Limits) bool { return false }

func landlockABI() int { return 0 }

func totalMemory() int64 { return 0 }
