package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"glados-agent/keys/mask"
)

// The bounds of the error lines that are added to a view of results.
const (
	maxErrorsShown   = 8
	maxErrorsCounted = 1000 // distinct ones
	maxErrorLines    = 12   // the last of each error, after its first
	maxErrorLineSize = 300
	maxTrialsListed  = 10
)

var (
	trialPrefix = regexp.MustCompile(`^Trial#(\d+) `)
	// trialPath is the part of a path that differs between trials that fail alike.
	trialPath = regexp.MustCompile(`(?:/\d+)?(/trial|/?configFiles/)\d+`)
)

// errorGroup is the ERROR records of a log that have the same text.
type errorGroup struct {
	text   string
	count  int64
	trials []string // the first few
}

// errorGroups counts a log's errors by their text.
type errorGroups struct {
	list   []*errorGroup
	byText map[string]*errorGroup
	total  int64
}

// add takes the lines of one record, if there are any.
func (gs *errorGroups) add(lines []string) {
	text := strings.Join(lines, "\n")
	if strings.TrimSpace(text) == "" {
		return
	}
	gs.total++
	trial := trialPrefix.FindStringSubmatch(text)
	if trial != nil {
		text = text[len(trial[0]):]
	}
	text = trialPath.ReplaceAllString(text, "${1}N")
	g := gs.byText[text]
	if g == nil {
		if len(gs.list) == maxErrorsCounted {
			return
		}
		g = &errorGroup{text: text}
		gs.byText[text], gs.list = g, append(gs.list, g)
	}
	if g.count++; trial != nil && len(g.trials) < maxTrialsListed {
		g.trials = append(g.trials, trial[1])
	}
}

func groupErrors(ctx context.Context, log *io.SectionReader, private mask.Secrets) (*errorGroups, error) {
	groups := &errorGroups{byText: map[string]*errorGroup{}}
	var lines []string // of the ERROR record being read
	clean := func(line []byte) string {
		text := strings.TrimRight(string(private.Apply(line)), " \t\r\n")
		if len(text) > maxErrorLineSize {
			text = text[:maxErrorLineSize] + "…"
		}
		return strings.ToValidUTF8(text, "")
	}
	err := eachPiece(ctx, log, func(p piece) error {
		if r, ok := parseRecord(p.text); ok && p.first {
			groups.add(lines)
			if lines = nil; r.isError() {
				prefix := trialPrefix.Find(r.message)
				lines = []string{string(prefix) + clean(r.message[len(prefix):])}
			}
		} else if lines != nil && p.first {
			if lines = append(lines, clean(p.text)); len(lines) > 1+maxErrorLines {
				lines = slices.Delete(lines, 1, 2)
			}
		}
		return nil
	})
	groups.add(lines)
	return groups, err
}

func (g *errorGroup) heading() string {
	if len(g.trials) == 0 {
		return "the run"
	}
	runs := strings.Join(g.trials, ", ")
	if g.count > int64(len(g.trials)) {
		runs += ", …"
	}
	return fmt.Sprintf("%s (%s %s)", Count(g.count, "trial"), RunColumn, runs)
}

// writeErrors writes the log's errors, the commonest first, as comment lines to
// follow a table. The values of the withheld columns are masked in them.
func (s Source) writeErrors(ctx context.Context, w io.Writer, table *io.SectionReader, withheld []string) error {
	if s.Log == nil {
		return errors.New("there are no error lines to add: no trial failed, or the log is not at hand")
	}
	private, err := privateValues(ctx, table, withheld)
	if err != nil {
		return err
	}
	groups, err := groupErrors(ctx, masked(s.Log, s.Secrets), private)
	if err != nil {
		return err
	}
	slices.SortStableFunc(groups.list, func(a, b *errorGroup) int { return cmp.Compare(b.count, a.count) })
	text, left := "\n# Errors\n", groups.total
	for _, g := range groups.list[:min(len(groups.list), maxErrorsShown)] {
		text += "# " + g.heading() + ": " + strings.ReplaceAll(g.text, "\n", "\n#   ") + "\n"
		left -= g.count
	}
	if left > 0 {
		text += "# and " + Count(left, "other error") + "\n"
	} else if groups.total == 0 {
		text += "# none in the log\n"
	}
	_, err = io.WriteString(w, text)
	return err
}
