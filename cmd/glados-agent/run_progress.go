package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/visible"
)

const (
	redrawEvery = 100 * time.Millisecond
	// Where nothing can be redrawn, a change is a line of its own, and lines are at least this far apart.
	plainLineEvery = 2 * time.Second
)

// progressLine shows a run on standard error: as one line that is redrawn on a terminal, and else as plain lines.
type progressLine struct {
	session *relay.Session
	redraws bool
	shown   string
	shownAt time.Time

	finished int64
	end      time.Time // as estimated when that many had finished
}

func newProgressLine(session *relay.Session) *progressLine {
	return &progressLine{session: session, redraws: session.IsTerminal.Stderr && session.Getenv("TERM") != "dumb"}
}

// follow returns when the run has ended, or with ctx.
func (p *progressLine) follow(ctx context.Context, m *sweeps.Module, id string) {
	e := m.Experiments.Get(id)
	search := e.Submission.Search
	fmt.Fprintf(p.session.Stderr, "Running %s as %s: %s, %s\n", visible.Text(e.Name), id,
		english.Plural(int(e.Total), "trial", ""), visible.Text(cmp.Or(search.Describe(), "grid")))
	for waiting := true; waiting; {
		tick, cancel := context.WithTimeout(ctx, redrawEvery)
		waiting = m.Runner.Wait(tick, id) != nil && tick.Err() != nil && ctx.Err() == nil
		cancel()
		if waiting {
			p.show(m.Experiments.Get(id), time.Now())
		}
	}
	if p.redraws {
		fmt.Fprint(p.session.Stderr, "\r"+ansi.EraseEntireLine)
	}
}

func (p *progressLine) show(e sweeps.Experiment, now time.Time) {
	if start := time.UnixMilli(e.StartedOn); e.Current != p.finished && e.Current > 0 {
		p.finished, p.end = e.Current, start.Add(time.Duration(float64(now.Sub(start))*float64(e.Total)/float64(e.Current)))
	}
	parts := []string{fmt.Sprintf("%d/%d", e.Current, e.Total)}
	if e.Paused != "" {
		parts = append(parts, "paused: "+e.Paused)
	}
	if len(e.Jobs) > 0 && !slices.ContainsFunc(e.Jobs, slurm.Job.Running) {
		parts = append(parts, e.Jobs[0].String())
	}
	if e.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", e.Failed))
	}
	if e.Best != nil {
		parts = append(parts, fmt.Sprintf("best %s %.6g", e.Best.Metric, e.Best.Value))
	}
	state := strings.Join(parts, "  ")
	line := state
	if left := p.end.Sub(now); left >= time.Second && e.Paused == "" {
		line += "  " + roughly(left) + " left"
	}
	if e.Passed == 0 && e.CommonError != "" {
		line += "  " + e.CommonError
	}
	line = visible.Text(line)
	switch {
	case p.redraws:
		width := cmp.Or(p.session.Size().Width, 80)
		if line = ansi.Truncate(bar(e.Current, e.Total, min(width/4, 30))+" "+line, width-1, "…"); line != p.shown {
			fmt.Fprint(p.session.Stderr, "\r"+line+ansi.EraseLineRight)
			p.shown = line
		}
	case state != p.shown && now.Sub(p.shownAt) >= plainLineEvery:
		fmt.Fprintln(p.session.Stderr, line)
		p.shown, p.shownAt = state, now
	}
}

func bar(done, total int64, width int) string {
	filled := int(min(done, total) * int64(width) / total)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// roughly leaves out the seconds of a long time.
func roughly(d time.Duration) string {
	if d < 10*time.Minute {
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
