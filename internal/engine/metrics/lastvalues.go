package metrics

// lastValues follows a file's rows to find its final result.
//
// A blank can mean two things. A logger that writes some columns on one row and
// others on the next leaves blanks for "no news", and the earlier value holds.
// pandas writes NaN as a blank, and there the earlier value would hide a
// divergence. So a column counts as sparse once it has had a blank before a value.
// Any other column keeps its value over a blank only if that row fills a sparse column.
type lastValues struct {
	columns []column
	rows    int
	size    int // of the columns' buffers
}

type column struct {
	value  []byte // a copy, so that it does not keep a whole line in memory
	blank  bool   // some row so far left it blank
	sparse bool
}

func (l *lastValues) add(cells []string) error {
	for len(l.columns) < len(cells) {
		l.columns = append(l.columns, column{blank: l.rows > 0})
	}
	l.rows++
	fillsSparse := false
	for i, cell := range cells {
		if c := &l.columns[i]; cell != "" {
			l.size -= cap(c.value)
			c.value, c.sparse = append(c.value[:0], cell...), c.blank
			l.size += cap(c.value)
			fillsSparse = fillsSparse || c.sparse
		}
	}
	for i, cell := range cells {
		if c := &l.columns[i]; cell == "" {
			if c.blank = true; !c.sparse && !fillsSparse {
				c.value = c.value[:0]
			}
		}
	}
	if l.size > 4*maxRow { // buffers are larger than their values
		return errLongRow
	}
	return nil
}

func (l *lastValues) values() []string {
	values := make([]string, len(l.columns))
	for i, c := range l.columns {
		values[i] = string(c.value)
	}
	return values
}
