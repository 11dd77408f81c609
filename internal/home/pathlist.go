package home

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/durable"
)

// The console and confine tell each other which paths they use through plain
// lists, because confine runs without the passphrase. The lists grant nothing,
// and lie where no confined agent can write.

const (
	listVersion = 1
	maxListSize = 8 << 20
)

// Paths are absolute. They are stored percent-encoded, since a path need not be UTF-8.
type Paths []string

// MarshalJSON encodes the paths.
func (p Paths) MarshalJSON() ([]byte, error) {
	var escaped []string
	for _, path := range p {
		escaped = append(escaped, (&url.URL{Path: path}).EscapedPath())
	}
	return json.Marshal(escaped)
}

// UnmarshalJSON decodes the paths.
func (p *Paths) UnmarshalJSON(data []byte) error {
	var escaped []string
	if err := json.Unmarshal(data, &escaped); err != nil {
		return err
	}
	for i, entry := range escaped {
		path, err := url.PathUnescape(entry)
		if err != nil || !filepath.IsAbs(path) {
			return fmt.Errorf("entry %d is not an absolute path", i+1)
		}
		*p = append(*p, path)
	}
	return nil
}

// list is the stored form of a struct of Paths.
type list[T any] struct {
	Version int `json:"version"`
	Content T   `json:",embed"` //nolint:staticcheck // this version of the library calls inline "embed"
}

func encodeList[T any](content T) ([]byte, error) { return json.Marshal(list[T]{listVersion, content}) }

func decodeList[T any](f *os.File) (T, error) {
	var l list[T]
	if err := json.UnmarshalRead(io.LimitReader(f, maxListSize), &l); err != nil {
		return l.Content, fmt.Errorf("%s is damaged: %w", f.Name(), err)
	}
	if l.Version != listVersion {
		return l.Content, fmt.Errorf("%s has version %d, and this program reads %d", f.Name(), l.Version, listVersion)
	}
	return l.Content, nil
}

func writeList[T any](path string, content T) error {
	data, err := encodeList(content)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, data)
}

// readList takes a missing file for an empty list.
func readList[T any](path string) (content T, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return content, nil
	}
	if err != nil {
		return content, err
	}
	defer f.Close()
	return decodeList[T](f)
}
