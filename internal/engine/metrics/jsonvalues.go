package metrics

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonReader reports the numbers in one JSON value after another. A nested key is
// named "outer.inner", a list of numbers is a curve, and each object in a list is a row.
type jsonReader struct {
	*jsontext.Decoder
	report func(Value)
	nulls  map[string]*nullable
}

// nullable follows the nulls of a name. As with a blank cell (see lastValues), a
// null at the end is NaN, as pandas and JavaScript write it, unless one came before a value.
type nullable struct{ pending, sparse bool }

// row holds an object's numbers until its end, since its step may come last.
type row struct {
	values []Value
	step   step
}

func readJSON(r *bufio.Reader, report func(Value)) error {
	text := &pythonJSON{r: r}
	j := jsonReader{jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), report, map[string]*nullable{}}
	for {
		switch err := j.readRow(""); {
		case errors.Is(err, io.EOF):
			for _, name := range slices.Sorted(maps.Keys(j.nulls)) {
				if n := j.nulls[name]; n.pending && !n.sparse {
					report(Value{Name: name, Text: "nan", Number: math.NaN()})
				}
			}
			return nil
		case errors.Is(err, errLongRow):
			return errLongRow
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errors.New("ends in the middle of a JSON value")
		case err != nil:
			return fmt.Errorf("is not JSON after byte %d", j.InputOffset())
		}
	}
}

func (j jsonReader) readRow(name string) error {
	var r row
	err := j.readValue(name, &r)
	j.flush(&r)
	return err
}

func (j jsonReader) flush(r *row) {
	for _, v := range r.values {
		v.Step = r.step.text
		j.report(v)
	}
	r.values = r.values[:0]
}

func (j jsonReader) readValue(name string, r *row) error {
	if j.StackDepth() > maxNesting || len(name) > maxName {
		return j.skip()
	}
	token, err := j.ReadToken()
	switch {
	case err != nil:
		return err
	case token.Kind() == '{':
		return j.readObject(name, r)
	case token.Kind() == '[':
		return j.readList(name)
	}
	v, ok := newValue(name, token.String(), "")
	switch n := j.nulls[name]; {
	case n != nil && ok:
		n.sparse, n.pending = n.sparse || n.pending, false
	case n != nil:
		n.pending = true
	case (ok || token.Kind() == 'n') && len(j.nulls) < 2*MaxNames:
		j.nulls[name] = &nullable{sparse: !ok}
	}
	if ok {
		if r.values = append(r.values, v); len(r.values) > 2*MaxNames {
			j.flush(r)
		}
	}
	return nil
}

func (j jsonReader) readObject(prefix string, r *row) error {
	if prefix != "" {
		prefix += "."
	}
	for j.PeekKind() != '}' {
		token, err := j.ReadToken()
		if err != nil {
			return err
		}
		key, had := token.String(), len(r.values)
		if err := j.readValue(prefix+key, r); err != nil {
			return err
		}
		if len(r.values) == had+1 {
			r.step.offer(r.values[had].Text, stepRank(key))
		}
	}
	_, err := j.ReadToken()
	return err
}

// readList passes over a list in a list, such as a confusion matrix.
func (j jsonReader) readList(name string) (err error) {
	for kind := j.PeekKind(); kind != ']' && err == nil; kind = j.PeekKind() {
		if kind == '[' {
			err = j.skip()
		} else {
			err = j.readRow(name)
		}
	}
	if err == nil {
		_, err = j.ReadToken()
	}
	return err
}

// skip is SkipValue, a token at a time, so that memory stays flat.
func (j jsonReader) skip() error {
	for depth := j.StackDepth(); ; {
		if _, err := j.ReadToken(); err != nil || j.StackDepth() == depth {
			return err
		}
	}
}

// pythonJSON makes strings of the words that Python's json module writes and JSON lacks. It also bounds a token.
type pythonJSON struct {
	r                 *bufio.Reader
	pending           string
	inString, escaped bool
	token             int // bytes since the last punctuation
}

var nonFinite = []struct {
	word   []byte
	quoted string
}{{[]byte("NaN"), `"nan"`}, {[]byte("Infinity"), `"inf"`}, {[]byte("-Infinity"), `"-inf"`}}

func (p *pythonJSON) Read(out []byte) (n int, err error) {
	for ; n < len(out); n++ {
		if p.pending == "" {
			if out[n], err = p.next(); err != nil {
				return n, err
			}
			continue
		}
		out[n], p.pending = p.pending[0], p.pending[1:]
	}
	return n, nil
}

func (p *pythonJSON) next() (byte, error) {
	c, err := p.r.ReadByte()
	switch p.token++; {
	case err != nil:
	case p.token > 4*maxRow:
		err = errLongRow
	case p.inString:
		p.inString, p.escaped = c != '"' || p.escaped, c == '\\' && !p.escaped
	case c == '"':
		p.inString = true
	case c == ',' || c == '}':
		p.token = 0
	case c == 'N' || c == 'I' || c == '-':
		for _, f := range nonFinite {
			if rest, _ := p.r.Peek(len(f.word) - 1); c == f.word[0] && bytes.Equal(rest, f.word[1:]) {
				_, err = p.r.Discard(len(rest))
				p.pending = f.quoted[1:]
				return '"', err
			}
		}
	}
	return c, err
}
