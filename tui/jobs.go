package tui

import (
	"fmt"
	"slices"

	"glados-agent/internal/engine/slurm"
	"glados-agent/tui/ui"
)

// jobLines lists a run's batch jobs in at most h lines. Where some must be left out, the pending ones come first.
func (c *console) jobLines(jobs []slurm.Job, w, h int) (lines []string) {
	more := ""
	if h = max(h, 1); len(jobs) > h {
		running := slices.DeleteFunc(slices.Clone(jobs), func(j slurm.Job) bool { return !j.Running() })
		more = fmt.Sprintf(" (%d of %d jobs run)", len(running), len(jobs))
		jobs = append(slices.DeleteFunc(slices.Clone(jobs), slurm.Job.Running), running...)[:h]
	}
	for i, j := range jobs {
		line := ui.Safe(j.String(), w-ui.Gutter)
		if i == len(jobs)-1 {
			line = ui.Safe(j.String(), w-ui.Gutter-len(more)) + more
		}
		lines = append(lines, c.theme.Faint.Render(line))
	}
	return indent(lines)
}
