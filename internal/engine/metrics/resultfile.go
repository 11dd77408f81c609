package metrics

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readResults reads result files as one source.
func (c *collector) readResults(list []file, named bool) {
	c.tally.nextSource()
	for _, f := range list {
		old, seen := c.oldLines(f.name), map[string]bool{}
		c.readFile(f.name, named, func(r io.Reader) error {
			return readValues(r, old, func(v Value) {
				first := v.Step == "" && !seen[v.Name] && len(seen) <= MaxNames
				if c.add(v, first); first {
					seen[strings.Clone(v.Name)] = true
				}
			})
		})
	}
}

// oldLines counts the lines of an earlier run, if the trial added to the end of its file.
func (c *collector) oldLines(name string) (lines int) {
	original, err := c.folder.Original(name)
	if err != nil {
		return 0
	}
	defer original.Close()
	current, err := c.folder.Open(name)
	if err != nil {
		return 0
	}
	defer current.Close()
	was, is := make([]byte, 32<<10), make([]byte, 32<<10+1)
	for c.ctx.Err() == nil {
		n, _ := io.ReadFull(original, was)
		m, _ := io.ReadFull(current, is[:max(n, 1)])
		if n == 0 && m > 0 {
			return lines
		} else if n == 0 || !bytes.Equal(was[:n], is[:m]) {
			break
		}
		lines += bytes.Count(was[:n], []byte("\n"))
	}
	return 0
}

// ReadCurves calls curve with every number in a result file, in order for each name.
func ReadCurves(r io.Reader, spec Spec, curve func(Value)) error {
	t := newTally(spec, curve)
	defer t.finish()
	return readValues(r, 0, t.add)
}

var leadingComments = regexp.MustCompile(`^(?:\s*(?:#|//).*\n)+`)

// readValues reports the numbers in JSON, JSON Lines or delimited text, but for those on its first old lines.
func readValues(r io.Reader, old int, report func(Value)) error {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	start, _ := text.Peek(text.Size())
	comments := leadingComments.Find(start)
	if start = bytes.TrimSpace(start[len(comments):]); len(start) == 0 && len(comments) == 0 {
		return nil
	}
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return readRows(newLineReader(text), old, report)
	}
	for old = max(old, bytes.Count(comments, []byte("\n"))); old > 0; old-- {
		for _, err := text.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull); {
			_, err = text.ReadSlice('\n')
		}
	}
	return readJSON(text, report)
}

func readRows(lines *lineReader, old int, report func(Value)) error {
	t, err := detectTable(lines, lines.peek())
	if err != nil {
		return err
	}
	var last lastValues
	var at step
	reported := map[int]bool{}
	for {
		cells, line, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if line <= old || allBlank(cells) {
			continue
		}
		names := t.names()
		at = step{}
		for i, cell := range cells {
			at.offer(cell, stepRank(names[i]))
		}
		if name, value := longForm(names); name >= 0 && value >= 0 && !isNumber(cells[name]) {
			if v, ok := newValue(cells[name], cells[value], at.text); ok {
				report(v)
			}
			continue
		}
		for i, cell := range cells {
			if v, ok := newValue(names[i], cell, at.text); ok {
				reported[i] = true
				report(v)
			}
		}
		if err := last.add(cells); err != nil {
			return err
		}
	}
	for i, value := range last.values() {
		if v, ok := newValue(t.names()[i], "nan", at.text); ok && reported[i] && value == "" { // as pandas writes NaN
			report(v)
		}
	}
	return nil
}

// longForm finds the columns of a table that has one metric in each row.
func longForm(names []string) (name, value int) {
	column := func(titles ...string) int {
		return slices.IndexFunc(names, func(name string) bool {
			return slices.ContainsFunc(titles, func(title string) bool { return strings.EqualFold(name, title) })
		})
	}
	if value = column("value"); value < 0 {
		return -1, -1
	}
	return column("metric", "name", "key", "tag"), value
}
