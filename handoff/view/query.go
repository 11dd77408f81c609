package view

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// query is a Spec bound to the columns of one table. The screen and the release
// both choose their rows through it, so they cannot disagree.
type query struct {
	*rowReader
	spec     Spec
	chosen   []int // the columns released
	sortBy   int
	statuses Statuses
	filters  []func(cells []string) bool
	ragged   int64 // how many ragged rows were met
}

func newQuery(ctx context.Context, text *io.SectionReader, spec Spec) (*query, error) {
	rows, err := readRows(ctx, text)
	if err != nil {
		return nil, err
	}
	q := &query{rowReader: rows, spec: spec, statuses: FindStatuses(rows.columns)}
	if q.chosen, err = rows.findAll(spec.Columns); err != nil {
		return nil, err
	}
	private, err := PrivateColumns(ctx, text, spec.Withheld)
	if err != nil {
		return nil, err
	}
	q.chosen = slices.DeleteFunc(q.chosen, func(i int) bool {
		_, withheld := private[rows.columns[i]]
		return withheld
	})
	if len(q.chosen) == 0 {
		return nil, errors.New("every column of this view is private")
	}
	for _, f := range spec.Filters {
		i, err := rows.find(f.Column)
		if err != nil {
			return nil, err
		}
		passes, err := f.compile()
		if err != nil {
			return nil, err
		}
		q.filters = append(q.filters, func(cells []string) bool { return passes(cells[i]) })
	}
	if !spec.Sort.IsZero() {
		q.sortBy, err = rows.find(spec.Sort.Column)
	}
	return q, err
}

// findAll finds the given columns, or all if there are none.
func (r *rowReader) findAll(columns []Column) ([]int, error) {
	var found []int
	for _, c := range columns {
		i, err := r.find(c)
		if err != nil {
			return nil, err
		}
		found = append(found, i)
	}
	if len(columns) == 0 {
		for i := range r.columns {
			found = append(found, i)
		}
	}
	return found, nil
}

// matches visits the rows that pass the filters. Only the Whole form sees ragged ones.
func (q *query) matches(visit func(cells []string) error) error {
	return q.each(func(cells []string) error {
		if len(cells) != len(q.columns) {
			q.ragged++
			switch {
			case q.spec.SkipRagged:
				return nil
			case q.spec.Form == Whole:
				return visit(cells)
			}
			line, _ := q.csv.FieldPos(0)
			return fmt.Errorf("line %d has %s where the header has %d, so its cells may stand under the wrong columns",
				line, Count(int64(len(cells)), "cell"), len(q.columns))
		}
		for _, passes := range q.filters {
			if !passes(cells) {
				return nil
			}
		}
		return visit(cells)
	})
}

// rank runs the query. It calls keep on each matching row for what to hold of it
// and that value's size in memory, and then emit on those values in the view's order.
func rank[T any](q *query, keep func(cells []string) (T, int), emit func(T) error) error {
	limit := q.spec.Limit
	if q.spec.Sort.IsZero() {
		return q.matches(func(cells []string) error {
			row, _ := keep(cells)
			err := emit(row)
			if limit--; err == nil && limit == 0 {
				return errStop
			}
			return err
		})
	}
	s := sorter[T]{from: q.rowReader, descending: q.spec.Sort.Descending, limit: limit}
	err := q.matches(func(cells []string) error {
		unfinished := q.spec.ByStatus && q.statuses.Unfinished(cells) != ""
		if unfinished && limit > 0 {
			return nil
		}
		return s.add(cells, q.sortBy, unfinished, keep)
	})
	if err != nil {
		return err
	}
	s.sortAndTrim()
	for _, r := range s.rows {
		if err := emit(r.row); err != nil {
			return err
		}
	}
	return nil
}
