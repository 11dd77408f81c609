package view

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/maphash"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"glados-agent/internal/number"
	"glados-agent/internal/panics"
)

// TableDiff is the rows that differ between two tables, and then the removed
// ones. They come best first if there is a metric, and otherwise in their table's order.
type TableDiff struct {
	Columns []Column // the parameters, then the results
	keys    int      // how many of Columns are parameters
	sides   [2]diffSide
	changes []change
}

type change struct {
	offsets [2]int64 // of the row on each side, or absent
	score   float64
}

const absent = math.MaxInt64

type diffSide struct {
	text    *io.SectionReader
	rows    *rowReader
	places  []int // where each of TableDiff.Columns is, or -1
	digests []rowDigest
	ragged  int64
}

// rowDigest is a hash of a row, so that a table of any width is compared in 32 bytes a row.
type rowDigest struct {
	key, values uint64
	offset      int64
	score       float64 // the lowest is the best
}

func compareTables(ctx context.Context, before, after *io.SectionReader, src Source) (*Diff, error) {
	t := &TableDiff{sides: [2]diffSide{{text: before}, {text: after}}}
	group, ctx := errgroup.WithContext(ctx)
	for i := range t.sides {
		var err error
		if t.sides[i].rows, err = readRows(ctx, t.sides[i].text); err != nil {
			return nil, err
		}
	}
	d := &Diff{Unit: "row", Table: t}
	shared := t.align(d, src.Parameters)
	seed := maphash.MakeSeed() // random, so that no table can be made to collide
	for i := range t.sides {
		group.Go(func() error {
			// A panic here would end the process, and print its value.
			return panics.Catch(func() error { return t.sides[i].digest(seed, t.keys, shared, src.Search) })
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	t.match(d)
	if n := t.sides[0].ragged + t.sides[1].ragged; n > 0 {
		d.Notes = append(d.Notes, "not compared: "+Count(n, "ragged row"))
	}
	return d, nil
}

// align orders the columns: parameters, results of both tables, then those of
// one alone. It returns how many both tables have.
func (t *TableDiff) align(d *Diff, parameters []string) (shared int) {
	places := [2]map[Column]int{{}, {}}
	for i, side := range t.sides {
		for place, c := range side.rows.columns {
			places[i][c] = place + 1
		}
	}
	var keys, values, added, removed []Column
	for _, c := range t.sides[1].rows.columns {
		switch {
		case c == Column{Name: RunColumn}:
		case places[0][c] == 0:
			added = append(added, c)
		case c.IsParameter(parameters, t.sides[1].rows.columns):
			keys = append(keys, c)
		default:
			values = append(values, c)
		}
	}
	for _, c := range t.sides[0].rows.columns {
		if places[1][c] == 0 && c.Name != RunColumn {
			removed = append(removed, c)
		}
	}
	t.Columns, t.keys = slices.Concat(keys, values, added, removed), len(keys)
	for i := range t.sides {
		for _, c := range t.Columns {
			t.sides[i].places = append(t.sides[i].places, places[i][c]-1)
		}
	}
	d.Method = "rows matched by " + join(keys, ", ")
	if len(keys) == 0 {
		d.Method = "rows matched by position, since the two share no parameter column"
	}
	if len(added) > 0 {
		d.Notes = append(d.Notes, "new columns: "+join(added, ", "))
	}
	if len(removed) > 0 {
		d.Notes = append(d.Notes, "columns gone: "+join(removed, ", "))
	}
	return len(keys) + len(values)
}

// IsParameter reports whether c, one of a table's columns, holds one of the
// parameters. GLADOS writes them last, so a result of the same name does not.
func (c Column) IsParameter(parameters []string, columns []Column) bool {
	return slices.Contains(parameters, c.Name) && (c.Nth == 0 || !slices.Contains(columns, Column{c.Name, c.Nth + 1}))
}

func (s *diffSide) digest(seed maphash.Seed, keys, shared int, search Search) error {
	var buf []byte
	score := search.scorer(s.rows.columns)
	hash := func(cells []string, places []int) uint64 {
		buf = buf[:0]
		for _, place := range places {
			buf = appendValue(buf, cells[place])
		}
		return maphash.Bytes(seed, buf)
	}
	err := s.rows.each(func(cells []string) error {
		if len(cells) != len(s.rows.columns) {
			s.ragged++
			return nil
		}
		if len(s.digests) == maxRows {
			return errManyRows
		}
		s.digests = appendRow(s.rows, s.digests, rowDigest{hash(cells, s.places[:keys]), hash(cells, s.places[keys:shared]), s.rows.offset, score(cells)})
		return nil
	})
	if err == nil {
		slices.SortFunc(s.digests, func(a, b rowDigest) int {
			if a.key != b.key {
				return cmp.Compare(a.key, b.key)
			}
			return cmp.Compare(a.offset, b.offset)
		})
	}
	return err
}

// appendValue encodes a cell so that two spellings of one number, such as 0.10 and 0.1, are equal.
func appendValue(buf []byte, cell string) []byte {
	if x, ok := number.Parse(cell); ok && math.Abs(x) < maxExact {
		return binary.LittleEndian.AppendUint64(append(buf, 'n'), math.Float64bits(x+0)) // adding 0 turns -0 into 0
	}
	cell = strings.TrimSpace(cell)
	return append(binary.AppendUvarint(append(buf, 't'), uint64(len(cell))), cell...)
}

// SameValue reports whether a diff takes two cells as equal.
func SameValue(a, b string) bool { return slices.Equal(appendValue(nil, a), appendValue(nil, b)) }

// match pairs rows of equal keys, in their tables' order where a key repeats.
func (t *TableDiff) match(d *Diff) {
	old, fresh := t.sides[0].digests, t.sides[1].digests
	t.sides[0].digests, t.sides[1].digests = nil, nil
	t.changes = make([]change, 0, max(len(old), len(fresh))*9/8)
	note := func(op Op, before, after int64, score float64) {
		d.count(op)
		t.changes = append(t.changes, change{[2]int64{before, after}, score})
	}
	for len(old)+len(fresh) > 0 {
		switch {
		case len(fresh) == 0 || len(old) > 0 && old[0].key < fresh[0].key:
			note(Removed, old[0].offset, absent, old[0].score)
			old = old[1:]
		case len(old) == 0 || fresh[0].key < old[0].key:
			note(Added, absent, fresh[0].offset, fresh[0].score)
			fresh = fresh[1:]
		default:
			if old[0].values != fresh[0].values {
				note(Changed, old[0].offset, fresh[0].offset, fresh[0].score)
			}
			old, fresh = old[1:], fresh[1:]
		}
	}
	slices.SortFunc(t.changes, func(a, b change) int {
		if (a.offsets[1] == absent) == (b.offsets[1] == absent) && a.score != b.score {
			return cmp.Compare(a.score, b.score)
		}
		return cmp.Or(cmp.Compare(a.offsets[1], b.offsets[1]), cmp.Compare(a.offsets[0], b.offsets[0]))
	})
}

// Len is the number of rows that differ.
func (t *TableDiff) Len() int { return len(t.changes) }

// Row reads the i'th differing row from both tables, a cell for each of Columns.
// It is nil on the side that lacks it.
func (t *TableDiff) Row(i int) (before, after []string, err error) {
	var rows [2][]string
	for s, side := range t.sides {
		if t.changes[i].offsets[s] == absent {
			continue
		}
		cells, err := rowAt(side.text, t.changes[i].offsets[s])
		if err != nil {
			return nil, nil, err
		}
		rows[s] = make([]string, len(side.places))
		for c, place := range side.places {
			if place >= 0 {
				rows[s][c] = cells[place]
			}
		}
	}
	return rows[0], rows[1], nil
}
