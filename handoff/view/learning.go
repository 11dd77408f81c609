package view

import (
	"bufio"
	"context"
	"math"
	"slices"
	"strings"

	"glados-agent/internal/number"
)

// maxCurves bounds the trials whose curves are kept, besides the best one's.
const maxCurves = 200

// LearningCurves is how one metric went, step by step, in each trial.
type LearningCurves struct {
	Others    [][]Point
	Best      []Point
	BestTrial string // its run number, or "" if no trial passed
	More      bool   // there are curves beyond those kept
}

// LearningCurves reads the curves of a metric from s.Search.Curves, in bounded memory.
func (s Source) LearningCurves(ctx context.Context, metric string) (*LearningCurves, error) {
	best, err := s.bestTrial(ctx)
	if err != nil {
		return nil, err
	}
	file, err := s.Search.Curves(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := newRowReader(bufio.NewReader(progressReader{ctx, file}))
	if err != nil {
		return nil, err
	}
	at, err := rows.findAll([]Column{{Name: "trial"}, {Name: "step"}, {Name: "metric"}, {Name: "value"}})
	if err != nil {
		return nil, err
	}
	curves, byTrial := &LearningCurves{BestTrial: best}, map[string]*thinned{best: {}}
	var others []*thinned
	err = rows.each(func(cells []string) error {
		if len(cells) != len(rows.columns) || cells[at[2]] != metric {
			return nil
		}
		step, isStep := number.Parse(cells[at[1]])
		value, isValue := number.Parse(cells[at[3]])
		if !isStep || !isValue || math.IsInf(step, 0) || math.IsInf(value, 0) {
			return nil
		}
		curve := byTrial[cells[at[0]]]
		if curve == nil && len(others) == maxCurves {
			curves.More = true
			return nil
		}
		if curve == nil {
			curve = &thinned{}
			byTrial[strings.Clone(cells[at[0]])], others = curve, append(others, curve)
		}
		curve.add(Point{step, value})
		return nil
	})
	for _, curve := range others {
		curves.Others = append(curves.Others, curve.all())
	}
	curves.Best = byTrial[best].all()
	return curves, err
}

// bestTrial returns the run number of the passed trial with the best metric, or "".
func (s Source) bestTrial(ctx context.Context) (best string, err error) {
	q, err := newQuery(ctx, masked(s.Data, s.Secrets), Spec{Form: Table, Limit: 1, ByStatus: true, SkipRagged: true})
	if err != nil {
		return "", err
	}
	metric, ok := s.Search.MetricColumn(q.columns)
	if !ok || q.columns[0].Name != RunColumn {
		return "", nil
	}
	q.spec.Sort, q.sortBy = s.Search.Order(metric), slices.Index(q.columns, metric)
	err = rank(q, func(cells []string) (string, int) {
		if _, ok := number.Parse(cells[q.sortBy]); !ok {
			return "", 0
		}
		return strings.Clone(cells[0]), len(cells[0])
	}, func(run string) error {
		best = run
		return nil
	})
	return best, err
}

// thinned keeps evenly spaced points of a curve of any length, and its last.
type thinned struct {
	points   []Point
	last     Point
	seen     int
	halvings int
}

func (t *thinned) add(p Point) {
	const most = 256
	if len(t.points) == most {
		for i := range most / 2 {
			t.points[i] = t.points[2*i]
		}
		t.points = t.points[:most/2]
		t.halvings++
	}
	if t.seen%(1<<t.halvings) == 0 {
		t.points = append(t.points, p)
	}
	t.last = p
	t.seen++
}

func (t *thinned) all() []Point {
	if t.seen == 0 {
		return nil
	}
	return slices.Compact(append(t.points, t.last))
}
