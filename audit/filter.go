package audit

import (
	"bytes"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Filter picks records. An empty field matches all.
type Filter struct {
	Agent, Action string // matched exactly
	Result        Result
	Text          string // sought in the time and every text field, whatever the letter case
}

// Match reports whether f picks r.
func (f Filter) Match(r Record) bool {
	if f.Agent != "" && f.Agent != r.Agent || f.Action != "" && f.Action != r.Action || f.Result != "" && f.Result != r.Result {
		return false
	}
	if f.Text == "" {
		return true
	}
	sought := strings.ToLower(f.Text)
	for _, text := range r.texts() {
		if strings.Contains(strings.ToLower(*text), sought) {
			return true
		}
	}
	return strings.Contains(strings.ToLower(r.Time.Format(time.RFC3339Nano)), sought)
}

// prefilter rules out most lines that a Filter would, without decoding them.
type prefilter struct {
	members [][]byte // each must be in the line as it is
	text    []byte   // must be in the line, once that is in lower case
	lowered []byte
}

func newPrefilter(f Filter) *prefilter {
	s := &prefilter{}
	for name, value := range map[string]string{"agent_id": f.Agent, "action_taken": f.Action, "result": string(f.Result)} {
		if value != "" {
			member, _ := jsontext.AppendQuote([]byte(name+`":`), value) // no record holds invalid UTF-8
			s.members = append(s.members, member)
		}
	}
	// Other characters may be escaped in a line, or have their case outside ASCII.
	if !strings.ContainsFunc(f.Text, func(r rune) bool { return r < ' ' || r >= utf8.RuneSelf || r == '"' || r == '\\' }) {
		s.text = []byte(strings.ToLower(f.Text))
	}
	return s
}

func (s *prefilter) passes(line []byte) bool {
	if !bytes.HasPrefix(line, []byte(lineStart)) || !bytes.HasSuffix(line, []byte(lineEnd)) {
		return true // it is not a record, so the Filter must see it decoded
	}
	for _, member := range s.members {
		if !bytes.Contains(line, member) {
			return false
		}
	}
	if len(s.text) == 0 {
		return true
	}
	s.lowered = append(s.lowered[:0], line...)
	lowered := s.lowered
	for i, c := range lowered {
		if c-'A' < 26 {
			lowered[i] = c + 'a' - 'A'
		}
	}
	return bytes.Contains(lowered, s.text)
}
