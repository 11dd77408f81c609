package folder

import (
	"os"
	"syscall"
)

const keepAccessTime = 0

func changeTime(stat *syscall.Stat_t) syscall.Timespec { return stat.Ctimespec }

// watch is never quiet here, so each command walks its folder.
type watch struct{}

func newWatch() *watch      { return nil }
func (*watch) add(*os.File) {}
func (*watch) giveUp()      {}
func (*watch) quiet() bool  { return false }
func (*watch) close()       {}
