package metrics

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxKeys bounds the distinct keys of a JSON file.
const maxKeys = 4096

// jsonTable is one JSON object after another. Each key is a column, and a nested one is named "outer.inner".
type jsonTable struct {
	lines  *lineReader
	keys   []string
	size   int // of the keys
	places map[string]int
}

func (t *jsonTable) names() []string { return t.keys }

func (t *jsonTable) next() ([]string, int, error) {
	l, err := t.nextObject()
	if err != nil {
		return nil, 0, err
	}
	decoder := jsontext.NewDecoder(strings.NewReader(quoteNonFinite(l.text)))
	cells := make([]string, len(t.keys))
	if decoder.PeekKind() == '{' {
		cells, err = t.readObject(decoder, "", cells)
	}
	if errors.Is(err, errManyKeys) {
		return nil, 0, err
	}
	if _, end := decoder.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return nil, 0, fmt.Errorf("begins as JSON Lines, but line %d is not one JSON object", l.number)
	}
	return cells, l.number, nil
}

// nextObject returns a line or, if the object is indented, its lines down to the closing brace.
func (t *jsonTable) nextObject() (line, error) {
	l, err := t.lines.next()
	for err == nil && (l.isComment() || strings.TrimSpace(l.text) == "") {
		l, err = t.lines.next()
	}
	if err != nil || l.text != "{" {
		return l, err
	}
	text := []byte(l.text)
	for len(text) <= maxRow {
		more, err := t.lines.next()
		if text = append(text, more.text...); more.text == "}" || errors.Is(err, io.EOF) {
			return line{string(text), l.number}, nil
		} else if err != nil {
			return l, err
		}
	}
	return l, errLongRow
}

var errManyKeys = fmt.Errorf("has more than %d keys, or %d MiB of them", maxKeys, maxRow>>20)

func (t *jsonTable) readObject(d *jsontext.Decoder, prefix string, cells []string) ([]string, error) {
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	for d.PeekKind() != '}' {
		key, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		const mostDepth = 16 // a deeper object stays one value
		if name := prefix + key.String(); d.PeekKind() == '{' && d.StackDepth() < mostDepth && len(name) < maxKeys {
			cells, err = t.readObject(d, name+".", cells)
		} else {
			cells, err = t.readValue(d, name, cells)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := d.ReadToken()
	return cells, err
}

func (t *jsonTable) readValue(d *jsontext.Decoder, name string, cells []string) ([]string, error) {
	place, known := t.places[name]
	if !known {
		if t.size += len(name); len(t.keys) == maxKeys || t.size > maxRow {
			return nil, errManyKeys
		}
		place, t.places[name] = len(t.keys), len(t.keys)
		t.keys, cells = append(t.keys, name), append(cells, "")
	}
	value, err := d.ReadValue()
	if value.Kind() == '"' {
		value, err = jsontext.AppendUnquote(nil, value)
	} else if value.Kind() == 'n' {
		value = nil
	}
	cells[place] = string(value)
	return cells, err
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteNonFinite makes strings of the words that Python's json module writes and
// JSON lacks, spelled as Python would write them in a CSV.
func quoteNonFinite(text string) string {
	if !strings.Contains(text, "NaN") && !strings.Contains(text, "Infinity") {
		return text
	}
	return stringOrNonFinite.ReplaceAllStringFunc(text, func(word string) string {
		if word[0] == '"' {
			return word
		}
		return `"` + strings.TrimSuffix(strings.ToLower(word), "inity") + `"`
	})
}
