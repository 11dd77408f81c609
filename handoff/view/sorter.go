package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"glados-agent/internal/number"
)

// maxSortBytes bounds the memory of a sort. With a limit, only about that many rows are held.
const maxSortBytes = 192 << 20

var errLargeSort = fmt.Errorf("sorting needs over %d MiB: add a limit or a filter", maxSortBytes>>20)

// ranked is a row's place in a sort, and what is kept of the row.
type ranked[T any] struct {
	number float64 // NaN for text
	text   string  // kept only where number alone cannot decide the order
	order  uint32  // ties keep the table's order
	size   uint32
	class  class
	row    T
}

// sorter collects rows, and holds the first limit of them in order after sortAndTrim.
type sorter[T any] struct {
	from       *rowReader
	descending bool
	limit      int
	rows       []ranked[T]
	seen       uint32
	size       int
	full       bool // rows[limit-1] is the last row that is kept so far
}

func (s *sorter[T]) add(cells []string, column int, unfinished bool, keep func([]string) (T, int)) error {
	s.seen++
	r := ranked[T]{order: s.seen}
	x, numeric := number.Parse(cells[column])
	if r.number = x; !numeric {
		r.number = math.NaN()
	}
	if !numeric || math.Abs(x) >= maxExact {
		r.text = strings.Clone(strings.TrimSpace(cells[column]))
	}
	switch {
	case !numeric && r.text == "":
		r.class = classEmpty
	case !numeric:
		r.class = classText
	case unfinished:
		r.class = classUnfinished
	}
	if s.full && s.compare(r, s.rows[s.limit-1]) > 0 {
		return nil
	}
	const overhead, slack = 56, 64
	row, size := keep(cells)
	r.row, r.size = row, uint32(size+len(r.text)+overhead)
	s.rows, s.size = appendRow(s.from, s.rows, r), s.size+int(r.size)
	if s.limit > 0 && (len(s.rows)-slack)/2 > s.limit {
		s.sortAndTrim()
	}
	if s.size > maxSortBytes {
		return errLargeSort
	}
	return nil
}

func (s *sorter[T]) sortAndTrim() {
	slices.SortFunc(s.rows, s.compare)
	if s.limit > 0 && len(s.rows) > s.limit {
		for _, r := range s.rows[s.limit:] {
			s.size -= int(r.size)
		}
		s.rows, s.full = s.rows[:s.limit], true
	}
}

func (s *sorter[T]) compare(a, b ranked[T]) int {
	if c := cmp.Compare(a.class, b.class); c != 0 {
		return c
	}
	var c int
	if math.IsNaN(a.number) {
		c = strings.Compare(a.text, b.text)
	} else {
		c = compareNumbers(a.number, b.number, a.text, b.text)
	}
	switch {
	case c == 0:
		return cmp.Compare(a.order, b.order)
	case s.descending:
		return -c
	}
	return c
}

// class orders rows before their values do, in either direction.
type class uint8

const (
	classNumber     class = iota
	classUnfinished       // the number of a trial that did not pass
	classText
	classEmpty
)
