package view

import (
	"bytes"
	"io"
	"regexp"
)

// A secret is masked by as many asterisks as it has bytes, so that masking
// moves nothing and any part of a text can be masked without reading the rest.
const maskByte = '*'

const maxTokenLength = 256

var githubToken = regexp.MustCompile(`^(?:gh[pousr]_[A-Za-z0-9]{20,251}|github_pat_[A-Za-z0-9_]{20,244})`)

// masker holds the known secrets. It also masks whatever is shaped like a GitHub token.
type masker []string

// reach is how far from a byte a secret that covers it can begin or end.
func (m masker) reach() int {
	n := maxTokenLength
	for _, secret := range m {
		n = max(n, len(secret))
	}
	return n
}

// apply returns text with its secrets masked, and leaves text itself alone.
func (m masker) apply(text []byte) []byte {
	var out []byte
	cover := func(at, n int) {
		if out == nil {
			out = bytes.Clone(text)
		}
		for i := range n {
			out[at+i] = maskByte
		}
	}
	for _, secret := range m {
		eachIndex(text, secret, func(at int) { cover(at, len(secret)) })
	}
	for _, prefix := range []string{"gh", "github_pat_"} {
		eachIndex(text, prefix, func(at int) {
			if token := githubToken.Find(text[at:min(at+maxTokenLength, len(text))]); token != nil {
				cover(at, len(token))
			}
		})
	}
	if out == nil {
		return text
	}
	return out
}

// eachIndex calls found for every occurrence of needle, overlapping ones included.
func eachIndex(text []byte, needle string, found func(at int)) {
	sought := []byte(needle)
	for at := 0; needle != ""; at++ {
		i := bytes.Index(text[at:], sought)
		if i < 0 {
			return
		}
		at += i
		found(at)
	}
}

type maskedReader struct {
	masker
	data *io.SectionReader
}

func masked(data *io.SectionReader, secrets []string) *io.SectionReader {
	return io.NewSectionReader(maskedReader{secrets, data}, 0, data.Size())
}

// ReadAt is only called through a SectionReader, which keeps it within bounds.
func (r maskedReader) ReadAt(p []byte, off int64) (int, error) {
	reach := int64(r.reach())
	around, err := ReadRange(r.data, off-reach, off+int64(len(p))+reach)
	if err != nil {
		return 0, err
	}
	return copy(p, r.apply(around)[min(off, reach):]), nil
}

// Mask returns a writer that passes text on to w with the secrets, and anything
// shaped like a GitHub token, masked (S-3). Close writes the end; it does not close w.
func Mask(w io.Writer, secrets ...string) io.WriteCloser {
	return &maskWriter{masker: secrets, w: w}
}

type maskWriter struct {
	masker
	w    io.Writer
	text []byte // unmasked
	sent int    // how much of text was passed on already, and is kept as context
}

func (m *maskWriter) Write(p []byte) (int, error) {
	m.text = append(m.text, p...)
	reach := m.reach()
	if len(m.text) < 16*reach {
		return len(p), nil
	}
	end := len(m.text) - reach
	if _, err := m.w.Write(m.apply(m.text)[m.sent:end]); err != nil {
		return 0, err
	}
	m.text, m.sent = append(m.text[:0], m.text[end-reach:]...), reach
	return len(p), nil
}

func (m *maskWriter) Close() error {
	_, err := m.w.Write(m.apply(m.text)[m.sent:])
	m.text, m.sent = nil, 0
	return err
}
