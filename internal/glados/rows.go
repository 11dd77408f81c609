package glados

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/keys"
)

// Bounds on a row's text. A field that is past one is dropped, never shortened.
const (
	maxName = 1024 // bytes
	maxTag  = 256  // bytes
	maxTags = 64
)

// listing decodes queryExp's rows, and keeps only what is known and well formed (I-3).
type listing struct {
	request *call
	rows    []Experiment // nil until an array is seen
}

// rowFields are the fields beside the id, in the order in which Dropped lists them.
var rowFields = [...]struct {
	name string
	set  func(e *Experiment, value jsontext.Value, token keys.Secret) (ok bool)
}{
	{"name", func(e *Experiment, v jsontext.Value, token keys.Secret) (ok bool) {
		e.Name, ok = text(v, maxName, token)
		return ok
	}},
	{"tags", func(e *Experiment, v jsontext.Value, token keys.Secret) (ok bool) {
		e.Tags, ok = tags(v, token)
		return ok
	}},
	{"status", func(e *Experiment, v jsontext.Value, token keys.Secret) bool {
		s, _ := text(v, maxName, token)
		if status := Status(s); status == Created || status == Running || status.Ended() {
			e.Status = status
		}
		return e.Status != ""
	}},
	{"started_on", func(e *Experiment, v jsontext.Value, _ keys.Secret) bool { return count(&e.StartedOn, v) }},
	{"current_permutation", func(e *Experiment, v jsontext.Value, _ keys.Secret) bool { return count(&e.Current, v) }},
	{"total_permutations", func(e *Experiment, v jsontext.Value, _ keys.Secret) bool { return count(&e.Total, v) }},
}

// UnmarshalJSONFrom reads the array of rows.
func (l *listing) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	l.rows = []Experiment{}
	var row Experiment
	for dec.PeekKind() != ']' {
		row = Experiment{}
		if err := l.readRow(dec, &row); err != nil {
			return err
		}
		if l.wants(row.ID) {
			l.rows = append(l.rows, row)
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (l *listing) wants(id string) bool {
	only := l.request.fields.EID
	return id == only && only != "" || only == "" && IsID(id)
}

func (l *listing) readRow(dec *jsontext.Decoder, row *Experiment) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	var good [len(rowFields)]bool
	for unwanted := false; dec.PeekKind() != '}'; {
		key, err := dec.ReadToken()
		if err != nil {
			return err
		}
		name := key.String()
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if name == "id" {
			row.ID, _ = text(value, maxName, l.request.token)
			unwanted = !l.wants(row.ID)
		}
		for i := 0; i < len(rowFields) && !unwanted; i++ {
			if rowFields[i].name == name {
				good[i] = rowFields[i].set(row, value, l.request.token)
			}
		}
	}
	if l.wants(row.ID) {
		for i, field := range rowFields {
			if !good[i] {
				row.Dropped = append(row.Dropped, field.name)
			}
		}
	}
	_, err := dec.ReadToken()
	return err
}

// text accepts a string of valid UTF-8, within the limit, that does not quote the token (S-3).
func text(value jsontext.Value, limit int, token keys.Secret) (string, bool) {
	var short [64]byte
	unquoted, err := jsontext.AppendUnquote(short[:0], value)
	if err != nil || len(unquoted) > limit {
		return "", false
	}
	s := string(unquoted)
	if !token.Empty() && strings.Contains(s, token.Reveal()) {
		return "", false
	}
	return s, true
}

func tags(value jsontext.Value, token keys.Secret) ([]string, bool) {
	const maxEscaped = maxTags * maxTag * len(`\u0000`)
	if string(value) == "[]" {
		return []string{}, true
	}
	var values []jsontext.Value
	if value.Kind() != '[' || len(value) > maxEscaped || json.Unmarshal(value, &values) != nil || len(values) > maxTags {
		return nil, false
	}
	all := make([]string, len(values))
	for i, v := range values {
		var ok bool
		if all[i], ok = text(v, maxTag, token); !ok {
			return nil, false
		}
	}
	return all, true
}

// count accepts a whole number from 0 up.
func count(into *int64, value jsontext.Value) bool {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil || n < 0 {
		return false
	}
	*into = n
	return true
}
