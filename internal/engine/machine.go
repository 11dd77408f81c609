package engine

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
)

// demand is what each trial of an experiment asks for. A zero field asks for nothing.
type demand struct {
	cpus, gpus int
	memory     int64
	ownGPUs    bool // it sees only the GPUs that it asks for, which may be none
}

func demandOf(e *experiment.Experiment) demand {
	if e.Kind != experiment.SweepFile {
		return demand{}
	}
	return demand{cpus: e.CPUs, gpus: max(e.GPUs, 0), memory: e.Memory, ownGPUs: e.GPUs != experiment.SharedGPUs}
}

// machine is what trials can be given.
type machine struct {
	cores  int
	memory int64 // 0 if it is not known
	// gpus returns their ids, and the variable that picks among them. It may open devices, so call it only when needed.
	gpus func() (variable string, ids []string)
}

func thisMachine() machine {
	// GOMAXPROCS is the cores, or a container's quota of them.
	return machine{runtime.GOMAXPROCS(0), sandbox.TotalMemory(), sync.OnceValues(sandbox.UsableGPUs)}
}

// check fails for a demand that the machine can never meet.
func (m machine) check(d demand) error {
	if d.cpus > m.cores {
		return fmt.Errorf("each trial asks for cpus: %d, and this machine has %d", d.cpus, m.cores)
	}
	if m.memory > 0 && d.memory > m.memory {
		return fmt.Errorf("each trial asks for memory: %s, and this machine has %s", humanize.IBytes(uint64(d.memory)), humanize.IBytes(uint64(m.memory)))
	}
	if d.gpus > 0 {
		if _, ids := m.gpus(); d.gpus > len(ids) {
			return fmt.Errorf("each trial asks for gpus: %d, and this machine offers %d", d.gpus, len(ids))
		}
	}
	return nil
}

// threads is how many cores a trial has: those that it asks for, or else its part of the machine when as many as possible run.
func (m machine) threads(d demand, workers int) int {
	if d.gpus > 0 {
		_, ids := m.gpus()
		workers = min(workers, len(ids)/d.gpus)
	}
	if d.memory > 0 && m.memory > 0 {
		workers = min(workers, int(m.memory/d.memory))
	}
	return cmp.Or(d.cpus, max(1, m.cores/workers))
}

// allotment is the part of a machine that one trial has.
type allotment struct {
	threads     int
	gpuVariable string // empty if the trial shares the GPUs
	gpus        []string
}

// allot gives a trial the first GPUs that are not taken. There must be enough.
func (m machine) allot(d demand, workers int, taken []string) allotment {
	a := allotment{threads: m.threads(d, workers), gpus: m.freeGPUs(d, taken)[:d.gpus]}
	if d.ownGPUs {
		a.gpuVariable, _ = m.gpus()
	}
	return a
}

// freeGPUs is nil for a demand of none.
func (m machine) freeGPUs(d demand, taken []string) []string {
	if d.gpus == 0 {
		return nil
	}
	_, all := m.gpus()
	return slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(taken, id) })
}

// threadVariables size the thread pools of OpenMP, the BLAS libraries, and others that would start a thread for every core.
var threadVariables = []string{
	"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
	"NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT",
}

func (a allotment) env() (env []string) {
	for _, name := range threadVariables {
		env = append(env, fmt.Sprint(name, "=", a.threads))
	}
	if a.gpuVariable != "" {
		env = append(env, a.gpuVariable+"="+strings.Join(a.gpus, ","))
	}
	return env
}
