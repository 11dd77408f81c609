package view

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Group turns a table of trials into a table of settings. Each row has the
// mean, standard deviation and count of one result, over the trials that passed.
// A setting that lacks a repeat is marked "incomplete" in StatusColumn.
type Group struct {
	Of   Column   `json:"of"`           // the result
	Over Column   `json:"over"`         // the parameter that was repeated over
	By   []Column `json:"by,omitempty"` // the parameters that make a setting
}

// IsZero reports whether the trials are left as they are.
func (g Group) IsZero() bool { return g.Of == Column{} && g.Over == Column{} && len(g.By) == 0 }

// Results returns the columns of the mean, the standard deviation and the count.
func (g Group) Results() []Column {
	return []Column{{Name: g.Of.Name + "_mean"}, {Name: g.Of.Name + "_stddev"}, {Name: g.Of.Name + "_count"}}
}

// Grouping returns the Group of a result over the parameter that the search repeated over, if the table has it.
func (s Source) Grouping(columns []Column, of Column) (Group, bool) {
	over := ParameterColumns(columns, s.Search.RepeatOver)
	if len(over) == 0 {
		return Group{}, false
	}
	names := s.Search.Swept
	if len(names) == 0 {
		names = s.Parameters
	}
	by := slices.DeleteFunc(ParameterColumns(columns, names...), func(c Column) bool { return c == over[0] })
	return Group{Of: of, Over: over[0], By: by}, true
}

type setting struct {
	values []string // of the parameters
	result Summary
}

// Apply returns the table of settings, in the order in which they were first tried.
func (g Group) Apply(ctx context.Context, text *io.SectionReader) (*io.SectionReader, error) {
	q, err := newQuery(ctx, text, Spec{Form: Table, Columns: append([]Column{g.Of, g.Over}, g.By...)})
	if err != nil {
		return nil, err
	}
	const overhead = 256
	var (
		settings []*setting
		byKey    = map[string]*setting{}
		repeats  = map[string]bool{}
		key      []byte
		size     int
		most     int64 // trials of one setting
	)
	err = q.matches(func(cells []string) error {
		if key = appendValue(key[:0], cells[q.chosen[1]]); !repeats[string(key)] {
			repeats[string(key)], size = true, size+len(key)+overhead
		}
		key = key[:0]
		for _, i := range q.chosen[2:] {
			key = appendValue(key, cells[i])
		}
		s := byKey[string(key)]
		if s == nil {
			s = &setting{}
			for _, i := range q.chosen[2:] {
				s.values = append(s.values, strings.Clone(cells[i]))
			}
			byKey[string(key)], settings, size = s, append(settings, s), size+3*len(key)+overhead
		}
		if size > maxSortBytes {
			return fmt.Errorf("grouping needs over %d MiB", maxSortBytes>>20)
		}
		if q.statuses.Unfinished(cells) == "" {
			s.result.add(cells[q.chosen[0]])
		} else {
			s.result.Others++
		}
		most = max(most, s.result.Numbers+s.result.Others)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return g.table(settings, min(most, int64(len(repeats)))), nil
}

func (g Group) table(settings []*setting, repeats int64) *io.SectionReader {
	incomplete := func(s *setting) bool { return s.result.Others > 0 || s.result.Numbers < repeats }
	marked := slices.ContainsFunc(settings, incomplete)
	var table bytes.Buffer
	w := csv.NewWriter(&table)
	write := func(cells []string, status string) {
		if marked {
			cells = append(cells, status)
		}
		_ = w.Write(cells) // a bytes.Buffer takes every write
	}
	var header []string
	for _, c := range slices.Concat(g.Results(), g.By) {
		header = append(header, c.Name)
	}
	write(header, StatusColumn)
	for _, s := range settings {
		status := statusPassed
		if incomplete(s) {
			status = statusIncomplete
		}
		mean, stddev := s.result.moments()
		write(append([]string{mean, stddev, strconv.FormatInt(s.result.Numbers, 10)}, s.values...), status)
	}
	w.Flush()
	return inMemory(table.Bytes())
}

// grouped returns the table of settings, and the view to cut from it.
func grouped(ctx context.Context, text *io.SectionReader, spec Spec) (*io.SectionReader, Spec, error) {
	private, err := PrivateColumns(ctx, text, spec.Withheld)
	if err != nil {
		return nil, spec, err
	}
	g := spec.Group
	if _, withheld := private[g.Of]; withheld {
		return nil, spec, errors.New("the column to average is private")
	}
	spec.Group, spec.Withheld = Group{}, nil
	for _, c := range g.By {
		if _, withheld := private[c]; withheld {
			spec.Withheld = append(spec.Withheld, c.Name)
		}
	}
	text, err = g.Apply(ctx, text)
	return text, spec, err
}
