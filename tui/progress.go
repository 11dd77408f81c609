package tui

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/glados"
	"glados-agent/tui/ui"
)

func statusWord(row sweeps.Experiment) string {
	switch {
	case row.Submission.Abandoned && !row.Status.Ended():
		return "abandoned"
	case row.Paused != "":
		return "paused"
	case row.Queued:
		return "queued"
	case row.Status == glados.Completed && row.Total == 0:
		return "rejected"
	}
	return strings.ToLower(string(row.Status))
}

func (c *console) experimentStatus(row sweeps.Experiment) string {
	switch word := statusWord(row); {
	case word == "running":
		return c.theme.Accent.Render("● " + word)
	case word == "paused" || word == "rejected" || word == "failed":
		return c.mark(failure, word)
	case word == "abandoned" || word == "completed" && row.Failed > 0:
		return c.mark(warning, word)
	case word == "completed":
		return c.mark(success, word)
	default:
		return c.theme.Faint.Render("· " + word)
	}
}

// outcomes counts the trials that passed, failed and were stopped.
func (c *console) outcomes(row sweeps.Experiment) string {
	var parts []string
	add := func(style ui.Style, symbol string, n int64) {
		if n > 0 {
			parts = append(parts, style.Render(symbol+humanize.Comma(n)))
		}
	}
	add(c.theme.Success, "✓", row.Passed)
	add(c.theme.Error, "✗", row.Failed)
	add(c.theme.Faint, "■", row.Stopped)
	return strings.Join(parts, " ")
}

func count(row sweeps.Experiment) string {
	if row.Total <= 0 {
		return ""
	}
	return humanize.Comma(row.Current) + "/" + humanize.Comma(row.Total)
}

// troubleLines is a line that says what is wrong, or no line if the text is empty.
func (c *console) troubleLines(text string, w int) []string {
	if text == "" {
		return nil
	}
	return indent([]string{c.mark(warning, ui.Safe(text, w))})
}

// progress is a bar and a count in w cells.
func (c *console) progress(row sweeps.Experiment, w int) string {
	if row.Total <= 0 {
		return ""
	}
	text := ui.FitRight(count(row), max(2*len(humanize.Comma(row.Total))+2, 8))
	return c.theme.Bar(float64(row.Current)/float64(row.Total), w-ui.Width(text)) + text
}

// milestone is how many trials of a run were done at some time.
type milestone struct {
	at     time.Time
	done   int64
	queued bool
}

// noteResumed notes where the embedded engine took up the runs that were paused
// before the console opened, or were queued, so that the wait does not count against their pace.
func (c *console) noteResumed() {
	for _, e := range c.queue.running {
		last, noted := c.resumed[e.ID]
		if e.Queued || last.queued || !noted && c.backend.Server == sweeps.Embedded && e.StartedOn < c.opened.UnixMilli() {
			c.resumed[e.ID] = milestone{time.Now(), e.Current, e.Queued}
		}
	}
}

// timeLeft estimates from the pace so far. For a run that is not under way it gives the start.
func (c *console) timeLeft(row sweeps.Experiment) string {
	started := time.UnixMilli(row.StartedOn)
	from, resumed := c.resumed[row.ID]
	if !resumed {
		from.at = started
	}
	switch {
	case row.StartedOn == 0:
		return ""
	case row.Status != glados.Running || row.Paused != "" || row.Current <= from.done || row.Current >= row.Total:
		return c.clock(started)
	}
	left := time.Duration(float64(time.Since(from.at)) * float64(row.Total-row.Current) / float64(row.Current-from.done))
	return roughly(left) + " left"
}

func roughly(d time.Duration) string {
	switch {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0fs", max(d.Seconds(), 1))
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0fm", d.Minutes())
	}
	return fmt.Sprintf("%.0fh", d.Hours())
}
