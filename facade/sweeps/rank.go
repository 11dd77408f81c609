package sweeps

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
	"glados-agent/internal/number"
)

// setting is the rows of a results table that differ only in the parameter that is repeated over.
type setting struct {
	rows [][]string
	sum  float64 // NaN if one of them did not pass, or has no number
}

// Best returns the rows of the n best settings, the best first. As in a search, a setting that is
// repeated scores its mean, and counts once all of its trials have passed.
func (s Search) Best(header []string, rows [][]string, n int) ([][]string, error) {
	metric := slices.IndexFunc(header, func(name string) bool { return strings.TrimSpace(name) == s.Metric })
	if metric < 0 && len(rows) > 0 {
		return nil, fmt.Errorf("the results have no column %q, only %s", s.Metric, firstFew(header))
	}
	var settings []*setting
	byKey, status := map[string]*setting{}, slices.Index(header, view.StatusColumn)
	for _, row := range rows {
		row = slices.Concat(row, make([]string, max(len(header)-len(row), 0))) // a server's can be short
		key := s.settingOf(header, row)
		if byKey[key] == nil {
			byKey[key] = &setting{}
			settings = append(settings, byKey[key])
		}
		value, ok := number.Parse(row[metric])
		if !ok || status >= 0 && row[status] != "passed" {
			value = math.NaN()
		} else if s.Goal == experiment.Maximize {
			value = -value
		}
		group := byKey[key]
		group.rows, group.sum = append(group.rows, row), group.sum+value
	}
	settings = slices.DeleteFunc(settings, func(g *setting) bool {
		return int64(len(g.rows)) < s.Repeats || math.IsNaN(g.sum) || math.IsInf(g.sum, 0)
	})
	slices.SortStableFunc(settings, func(a, b *setting) int { return cmp.Compare(a.sum/float64(len(a.rows)), b.sum/float64(len(b.rows))) })
	var best [][]string
	for _, group := range settings[:min(n, len(settings))] {
		best = append(best, group.rows...)
	}
	return best, nil
}

func (s Search) settingOf(header, row []string) string {
	if s.RepeatOver == "" {
		return row[0]
	}
	var values []string
	for i, name := range header {
		if name != s.RepeatOver && slices.Contains(s.Swept, name) {
			values = append(values, row[i])
		}
	}
	return fmt.Sprintf("%q", values)
}
