package mask

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

const lineEnds = "\r\n"

// Writer returns a writer that passes text on to w, masked. Unless a secret runs over several
// lines, each line is passed on as soon as it ends. Close writes the rest; it does not close w.
func (s Secrets) Writer(w io.Writer) io.WriteCloser {
	multiline := slices.ContainsFunc(s, func(secret string) bool { return strings.ContainsAny(secret, lineEnds) })
	return &writer{secrets: s, w: w, byLine: !multiline}
}

type writer struct {
	secrets Secrets
	w       io.Writer
	byLine  bool
	text    []byte // unmasked
	sent    int    // how much of text was passed on already, and is kept as context
}

func (m *writer) Write(p []byte) (int, error) {
	m.text = append(m.text, p...)
	var err error
	if i := bytes.LastIndexAny(p, lineEnds); i >= 0 && m.byLine {
		err = m.send(len(m.text)-len(p)+i+1, 0)
	}
	if reach := m.secrets.Reach(); err == nil && len(m.text) >= 16*reach {
		err = m.send(len(m.text)-reach, reach)
	}
	return len(p), err
}

// send passes on the text up to end, and keeps so many bytes of it as context.
func (m *writer) send(end, context int) error {
	_, err := m.w.Write(m.secrets.Apply(m.text)[m.sent:end])
	m.text, m.sent = append(m.text[:0], m.text[end-context:]...), context
	return err
}

func (m *writer) Close() error {
	if m.sent == len(m.text) {
		return nil
	}
	return m.send(len(m.text), 0)
}
