package view

import (
	"context"
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"glados-agent/internal/number"
)

// Summary is the statistics of one column. They cover its numbers alone, so a
// failed trial's cell changes none of them.
type Summary struct {
	Column          Column
	Numbers, Others int64
	min, max        float64
	minText         string // as the table spells it
	maxText         string
	mean, squares   float64 // Welford's running mean and sum of squared distances
}

// SummaryFields names the values of Summary.Fields.
var SummaryFields = []string{"column", "numbers", "not_numbers", "min", "max", "mean", "stddev"}

func (s *Summary) add(cell string) {
	x, ok := number.Parse(cell)
	if !ok {
		s.Others++
		return
	}
	s.Numbers++
	if s.Numbers == 1 || compareNumbers(x, s.min, cell, s.minText) < 0 {
		s.min, s.minText = x, strings.Clone(number.Bare(cell))
	}
	if s.Numbers == 1 || compareNumbers(x, s.max, cell, s.maxText) > 0 {
		s.max, s.maxText = x, strings.Clone(number.Bare(cell))
	}
	distance := x - s.mean
	s.mean += distance / float64(s.Numbers)
	s.squares += distance * (x - s.mean)
}

// moments returns the mean and the sample's standard deviation. What is
// undefined is empty. An infinite value makes the mean infinite.
func (s Summary) moments() (mean, stddev string) {
	const digits = 10
	switch {
	case s.Numbers == 0, math.IsInf(s.min, -1) && math.IsInf(s.max, 1):
	case math.IsInf(s.min, -1):
		mean = "-inf"
	case math.IsInf(s.max, 1):
		mean = "inf"
	default:
		mean = strconv.FormatFloat(s.mean, 'g', digits, 64)
	}
	if s.Numbers > 1 && !math.IsInf(s.min, 0) && !math.IsInf(s.max, 0) {
		stddev = strconv.FormatFloat(math.Sqrt(s.squares/float64(s.Numbers-1)), 'g', digits, 64)
	}
	return mean, stddev
}

// Fields returns the summary as it is shown and released.
func (s Summary) Fields() []string {
	mean, stddev := s.moments()
	return []string{
		s.Column.String(), strconv.FormatInt(s.Numbers, 10), strconv.FormatInt(s.Others, 10),
		s.minText, s.maxText, mean, stddev,
	}
}

// Summarise returns the statistics of spec's columns, over the rows that pass its filters.
// The run number is left out, unless there is no other column.
func Summarise(ctx context.Context, text *io.SectionReader, spec Spec) ([]Summary, error) {
	spec.Form = Statistics
	q, err := newQuery(ctx, text, spec)
	if err != nil {
		return nil, err
	}
	if len(q.chosen) > 1 {
		q.chosen = slices.DeleteFunc(q.chosen, func(i int) bool { return i == 0 && q.columns[i].Name == RunColumn })
	}
	summaries := make([]Summary, len(q.chosen))
	for i, column := range q.chosen {
		summaries[i].Column = q.columns[column]
	}
	return summaries, q.matches(func(cells []string) error {
		if spec.ByStatus && q.statuses.Unfinished(cells) == statusStopped {
			return nil
		}
		for i, column := range q.chosen {
			summaries[i].add(cells[column])
		}
		return nil
	})
}

func writeStatistics(ctx context.Context, w io.Writer, text *io.SectionReader, spec Spec) error {
	summaries, err := Summarise(ctx, text, spec)
	if err != nil {
		return err
	}
	rows := [][]string{SummaryFields}
	for _, s := range summaries {
		rows = append(rows, s.Fields())
	}
	return csv.NewWriter(w).WriteAll(rows)
}
