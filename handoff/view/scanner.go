package view

import (
	"bytes"
	"regexp"
	"sync"
	"unicode/utf8"

	"glados-agent/internal/visible"
	"glados-agent/keys/mask"
)

// scanner gathers the Facts of the text that is written to it.
type scanner struct {
	secrets mask.Secrets
	facts   Facts
	counts  [256]int64
	text    []byte // the end of what was examined, as context, and then what was not yet
	done    int    // where the context ends
	lower   []byte
}

func (s *scanner) Write(p []byte) (int, error) {
	for _, b := range p {
		s.counts[b]++
	}
	s.text = append(s.text, p...)
	if s.facts.Bytes == 0 {
		s.text = bytes.TrimPrefix(s.text, []byte(byteOrderMark))
	}
	s.facts.Bytes += int64(len(p))
	if reach := s.secrets.Reach(); len(s.text) > 64*reach {
		end := len(s.text) - 1 // the last character may be unfinished
		for end > len(s.text)-utf8.UTFMax && !utf8.RuneStart(s.text[end]) {
			end--
		}
		if s.text[end-1] == '\r' {
			end--
		}
		s.examine(end)
		s.text, s.done = append(s.text[:0], s.text[end-reach:]...), reach
	}
	return len(p), nil
}

func (s *scanner) examine(end int) {
	fresh, f := s.text[s.done:end], &s.facts
	f.NotUTF8 = f.NotUTF8 || !utf8.Valid(fresh)
	f.Hidden = f.Hidden || hasHidden(fresh)
	f.Secret = f.Secret || s.holdsSecret()
}

func (s *scanner) finish() Facts {
	s.examine(len(s.text))
	s.facts.Binary = s.counts[0] > 0
	s.facts.Rows = s.counts['\n']
	if len(s.text) > 0 && !bytes.HasSuffix(s.text, newline) {
		s.facts.Rows++
	}
	var twelfths int64
	for b, n := range s.counts {
		twelfths += n * tokenTwelfths(byte(b))
	}
	s.facts.Tokens = (twelfths + 11) / 12
	return s.facts
}

// tokenTwelfths is roughly what a byte costs a language model: words take four
// letters to a token, numbers two or three digits, and punctuation stands alone.
func tokenTwelfths(b byte) int64 {
	switch {
	case b == ' ':
		return 1
	case 'a' <= b|0x20 && b|0x20 <= 'z':
		return 3
	case '0' <= b && b <= '9', b >= utf8.RuneSelf:
		return 5
	}
	return 12
}

// hasHidden looks for hidden characters other than tabs and line ends.
func hasHidden(text []byte) bool {
	for i := 0; i < len(text); i++ {
		if b := text[i]; ' ' <= b && b <= '~' || b == '\n' || b == '\t' || bytes.HasPrefix(text[i:], []byte("\r\n")) {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if visible.Hidden(r) {
			return true
		}
		i += size - 1
	}
	return false
}

const assigned = `(?:[_-]?(?:access)?[_-]?key)?["']?[ \t]*[=:][ \t]*["']?[^\s"',;]*[a-z][^\s"',;]{5}`

// secretShapes maps the lower-case start of a secret to what follows it.
// Finding the start first is many times faster than one large expression.
var secretShapes = map[string]string{
	"private key": `-----`,
	"akia":        `[a-z0-9]{16}`,
	"sk-":         `(?:proj-|ant-[a-z0-9]+-)?[a-z0-9_]{20}`,
	"xox":         `[abprs]-[a-z0-9-]{10}`,
	"hf_":         `[a-z0-9]{30}`,
	"bearer ":     `[a-z0-9._~+/-]{20}`,
	"://":         `[^\s/:@]+:[^\s/@]+@`,
	"password":    assigned,
	"secret":      assigned,
	"token":       assigned,
	"api_key":     assigned,
	"apikey":      assigned,
}

var secretPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for start, rest := range secretShapes {
		patterns[start] = regexp.MustCompile("^" + rest)
	}
	return patterns
})

func (s *scanner) holdsSecret() bool {
	if !bytes.Equal(s.secrets.Apply(s.text), s.text) {
		return true
	}
	s.lower = lowerASCII(append(s.lower[:0], s.text...))
	found := false
	for start, rest := range secretPatterns() {
		mask.EachIndex(s.lower, start, func(at int) {
			found = found || rest.Match(s.lower[at+len(start):min(at+mask.MaxTokenLength, len(s.lower))])
		})
	}
	return found
}

// lowerASCII changes text in place. Unlike bytes.ToLower, it moves nothing.
func lowerASCII(text []byte) []byte {
	for i, b := range text {
		if 'A' <= b && b <= 'Z' {
			text[i] = b | 0x20
		}
	}
	return text
}
