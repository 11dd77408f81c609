package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A change this large across the machine has the trial measured at once.
const (
	surgeTasks  = 64
	surgeMemory = 256 << 20
)

// process is what /proc/PID/stat says.
type process struct {
	pid, parent, session int
	threads, resident    int64
}

func readProcess(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name comes second, in brackets, and may hold anything. proc(5) numbers the next field 3.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 22 {
		return process{}, false
	}
	field := func(number int) int {
		n, _ := strconv.Atoi(string(fields[number-3]))
		return n
	}
	return process{pid, field(4), field(6), int64(field(20)), int64(field(24)) * int64(os.Getpagesize())}, true
}

// descendants lists the processes below a supervisor. It adopts orphans, so a new
// session is no way out; if it has died, those still in its session are found.
func descendants(supervisor int) []process {
	entries, _ := os.ReadDir("/proc")
	var found []process
	children := map[int][]process{}
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || pid == supervisor {
			continue
		}
		switch p, alive := readProcess(pid); {
		case !alive:
		case p.parent == supervisor || p.session == supervisor:
			found = append(found, p)
		default:
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func killDescendants(supervisor int) {
	for _, p := range descendants(supervisor) {
		_ = unix.Kill(-p.pid, unix.SIGKILL) // the group that it leads, with any child born since the listing
		_ = unix.Kill(p.pid, unix.SIGKILL)
	}
}

// measureProcesses names the limit that this supervisor's trial has passed, or is Exited.
func measureProcesses(limits Limits) Ending {
	members := descendants(unix.Getpid())
	var tasks, resident int64
	for _, p := range members {
		tasks += p.threads
		resident += p.resident
	}
	switch {
	case tasks > limits.Tasks:
		return OverTasks
	case killedForMemory(), resident > limits.Memory && proportionalMemory(members) > limits.Memory:
		return OverMemory
	}
	return Exited
}

// proportionalMemory adds up memory with each shared page counted once, which is slow to find out.
func proportionalMemory(members []process) (total int64) {
	for _, p := range members {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.pid))
		_, rest, _ := bytes.Cut(rollup, []byte("\nPss:"))
		kib := p.resident >> 10
		_, _ = fmt.Sscan(string(rest), &kib)
		total += kib << 10
	}
	return total
}

// systemUsage is the whole machine's use, which costs one system call to read.
type systemUsage struct{ tasks, free, total int64 }

func readSystemUsage() systemUsage {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only on a bad address
	unit := int64(info.Unit)
	return systemUsage{int64(info.Procs), int64(info.Freeram) * unit, int64(info.Totalram) * unit}
}

// surged reports whether use has grown much since it last did.
func (g *systemUsage) surged() bool {
	now := readSystemUsage()
	if now.tasks-g.tasks < surgeTasks && g.free-now.free < surgeMemory {
		return false
	}
	*g = now
	return true
}

func totalMemory() int64 { return readSystemUsage().total }
