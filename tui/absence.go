package tui

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"glados-agent/facade/sweeps"
	"glados-agent/tui/ui"
)

// Absence is how a broker stood when it was left without a console.
type Absence struct {
	since time.Time
	known map[string]bool // the ids of the runs under way, and of the items that waited
}

// Leave notes how the broker stands now, so that the next console can say what has happened since.
func Leave(b Broker) Absence {
	a := Absence{since: time.Now(), known: map[string]bool{}}
	for _, e := range b.Experiments.Running() {
		a.known[e.ID] = true
	}
	for _, item := range b.Queue.Items() {
		a.known[item.ID] = true
	}
	return a
}

// report says what has happened, in outside text. It is empty if nothing has.
func (a Absence) report(b Broker) string {
	if a.since.IsZero() {
		return ""
	}
	var started, arrived int
	var ended []sweeps.Experiment
	ids, _ := b.Experiments.IDs()
	for _, id := range ids {
		switch e := b.Experiments.Get(id); {
		case !a.known[id] && e.StartedOn < a.since.UnixMilli():
		case e.Status.Ended():
			ended = append(ended, e)
		case !a.known[id]:
			started++
		}
	}
	for _, item := range b.Queue.Items() {
		if !a.known[item.ID] {
			arrived++
		}
	}
	var parts []string
	if ended != nil {
		parts = append(parts, describeEnded(ended))
	}
	if started > 0 {
		parts = append(parts, english.Plural(started, "run", "")+" started")
	}
	if arrived > 0 {
		parts = append(parts, english.Plural(arrived, "item", "")+" arrived")
	}
	return strings.Join(parts, "; ")
}

func describeEnded(runs []sweeps.Experiment) string {
	text := english.Plural(len(runs), "run", "") + " ended"
	if len(runs) == 1 {
		text = ui.Safe(runs[0].Name, 30) + " ended"
	}
	var failed int64
	for _, e := range runs {
		failed += e.Failed
	}
	if failed > 0 {
		text += fmt.Sprintf(", with %s", english.Plural(int(failed), "failed trial", ""))
	}
	return text
}

// noteAbsence puts above the queue, until the next key, what happened while there was no console.
func (c *console) noteAbsence(a Absence) {
	if report := a.report(c.broker); report != "" {
		c.news.meanwhile = fmt.Sprintf("While you were away (%s): %s.", roughly(time.Since(a.since)), report)
	}
}

func (c *console) meanwhileLines() (lines []string) {
	if c.news.meanwhile == "" {
		return nil
	}
	for _, line := range ui.Wrap(c.news.meanwhile, c.w-ui.Gutter) {
		lines = append(lines, c.theme.Accent.Render("● "+line))
	}
	return lines[:min(len(lines), 2)]
}
