// Package slurm keeps batch jobs on a Slurm cluster, each of which is a worker of one run. It knows nothing of trials.
//
// A Cluster is the broker's side: it submits, follows and cancels the jobs of all runs. An Allocation is a job's own side.
// The two share only a folder, which may lag.
package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Config is the operator's part of every job's request.
type Config struct {
	Jobs    int      // how many may exist at once
	Options []string // for sbatch
}

// Demand is a run's part of the request. A zero field leaves the choice to the options.
type Demand struct {
	CPUs, GPUs int
	Memory     int64 // bytes
}

// gpuOption matches a request for GPUs, and captures their type.
var gpuOption = regexp.MustCompile(`^(?:--gres=(?:.*,)?gpu:|--gpus(?:-per-[a-z]+)?=|-G)([^,:]*[^,:\d][^,:]*)?`)

// over returns the options with the demand in place of whatever they ask for of the same kind.
func (d Demand) over(options []string) []string {
	without := func(prefixes ...string) []string {
		return slices.DeleteFunc(slices.Clone(options), func(option string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option, prefix) })
		})
	}
	if d.CPUs > 0 {
		options = append(without("--cpus-per-", "-c"), fmt.Sprint("--cpus-per-task=", d.CPUs))
	}
	if d.Memory > 0 {
		const mib = 1 << 20
		options = append(without("--mem=", "--mem-per-"), fmt.Sprintf("--mem=%dM", (d.Memory+mib-1)/mib))
	}
	if d.GPUs > 0 {
		options = append(without("--gres=", "--gpus", "-G"), "--gres="+strings.Join(resourcesWith(options, d.GPUs), ","))
	}
	return options
}

// resourcesWith lists the options' generic resources, with that many GPUs of the type that they name.
func resourcesWith(options []string, gpus int) (resources []string) {
	var kind string
	for _, option := range options {
		if match := gpuOption.FindStringSubmatch(option); match != nil && match[1] != "" {
			kind = match[1] + ":"
		}
		if list, ok := strings.CutPrefix(option, "--gres="); ok {
			resources = slices.DeleteFunc(strings.Split(list, ","), func(r string) bool { return r == "gpu" || strings.HasPrefix(r, "gpu:") })
		}
	}
	return append(resources, fmt.Sprint("gpu:", kind, gpus))
}
