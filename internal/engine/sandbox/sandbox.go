// Package sandbox runs trials under limits, each in its own folder.
//
// A Runner is the console's end of a supervisor: a copy of this program that
// runs one trial at a time, adopts every process that the trial starts, and
// kills them all when the trial ends or the console's pipe closes.
package sandbox

import (
	"runtime"
	"strings"
	"sync"
	"time"

	"glados-agent/keys/mask"
)

// Limits bound one trial, all of its processes together.
type Limits struct {
	Memory int64 // bytes
	Tasks  int64 // processes and threads
	Output int64 // bytes of stdout and stderr
	Disk   int64 // bytes that it adds to its folder
}

// TotalMemory is the machine's, in bytes, or 0 if that is not known.
func TotalMemory() int64 { return totalMemory() }

// DefaultLimits is enough for a JVM or numpy, which start threads for every core.
func DefaultLimits() Limits {
	return Limits{
		Memory: max(totalMemory()/2, 1<<30),
		Tasks:  512 + 8*int64(runtime.NumCPU()),
		Output: 64 << 20,
		Disk:   4 << 30,
	}
}

// Trial is one run of a program.
type Trial struct {
	Argv, Env []string // Env gains TMPDIR
	// Dir is its working folder, and the only one that it may write. Afterwards it holds
	// every file that the trial made or changed, and perhaps the rest of Bundle too.
	Dir string
	// Bundle, if set, is a folder whose content the trial finds in Dir, and read-only in
	// Dir's parent. It stays unchanged. The parent must belong to this trial alone.
	Bundle string
	// OverlayWork is a path for the kernel's own files, on Dir's file system. The caller removes it.
	OverlayWork string
	// Links are the symbolic links in Bundle that need more than following.
	Links []Link
	// Alias, if set, is a folder in whose place the trial sees Dir, where there are namespaces.
	Alias          string
	Read           []string // what else it may read: see Readable
	Network        bool
	Timeout        time.Duration
	Stdout, Stderr string       // files that take its output, made at the first byte
	Secrets        mask.Secrets // masked in its output before that is written anywhere
	Memory         int64        // if not zero, a bound below that of Limits
}

// Link is a link in a bundle to a folder or file outside it.
type Link struct {
	Path, Target string
	// Writable lets the trial change what it finds there, for itself alone. That takes an overlay. Without one, it can
	// add files to a folder of up to maxMirrored entries, and any other write goes to Target, where Landlock refuses it.
	Writable bool
	// Without names what in a writable Target the trial must not find, neither here nor at Target
	// itself. No name may lie within another. That needs an overlay, and where there is none Run gives a SetupError.
	Without []string
}

// Stream is stdout or stderr.
type Stream int

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

// Observer follows a running trial. The zero Observer does nothing.
type Observer struct {
	// Output gets what the trial prints, masked, in pieces of any size. The calls come one at a
	// time, and all before Run returns. The trial may have to wait for them.
	Output func(Stream, []byte)
	// Stop, when it is closed, ends the trial as Stopped.
	Stop <-chan struct{}
}

// Ending is why a trial stopped.
type Ending int

// The endings. Those that start with Over name the limit that was passed.
const (
	Exited     Ending = iota // by itself; Outcome.Code is its exit code
	Signalled                // by a signal that was not ours; Outcome.Code is its number
	NotStarted               // it could not be executed; Outcome.Code is the errno
	Lost                     // its supervisor was killed
	Stopped                  // by its Observer
	TimedOut
	OverMemory
	OverTasks
	OverOutput
	OverDisk
)

// Outcome is how a trial ended. None of its processes is left.
type Outcome struct {
	Ending Ending
	Code   int
}

// Report says which controls work on this machine, beside the deadline, the
// clean environment and the limits on output and disk, which always do.
type Report struct {
	Landlock    bool // trials read an allowlist and write only their own folder
	LandlockABI int
	Network     bool // trials can be kept off TCP
	Namespaces  bool // trials see only their own processes, and have a /dev/shm and a loopback
	Systemd     bool // trials run in a scope
}

// Describe tries the controls, once for the life of the process.
func Describe() Report { return describe() }

var describe = sync.OnceValue(func() Report {
	l := kernelLandlock()
	report := Report{Landlock: l.FS != 0, LandlockABI: l.ABI, Network: l.Net != 0}
	if r, err := Start(DefaultLimits(), ""); err == nil {
		report.Namespaces, report.Systemd = r.namespaces, r.scoped
		report.Network = report.Network || r.namespaces
		r.Close()
	}
	return report
})

// landlock is what Landlock can restrict, as the kernel's flags. It is zero where there is no Landlock.
type landlock struct {
	ABI             int
	FS, Net, Scoped uint64
}

func (r Report) String() string {
	controls := []string{"no Landlock (trials can read and write your files)"}
	if r.Landlock {
		controls[0] = "Landlock"
	}
	if !r.Network {
		controls = append(controls, "network not blocked")
	}
	if r.Namespaces {
		controls = append(controls, "namespaces")
	}
	if r.Systemd {
		controls = append(controls, "systemd scope")
	}
	return strings.Join(append(controls, "rlimits"), ", ")
}
