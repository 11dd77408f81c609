package testkit

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Needle is a marker to plant in a secret and then search for. It should be at
// least 12 bytes long, or its encodings may turn up by chance.
type Needle string

// NewNeedle returns a unique marker of letters and digits, which starts with name.
func NewNeedle(name string) Needle { return Needle(name + rand.Text()) }

// forms lists the marker as it is, in hex, and in base64 at each alignment.
func (n Needle) forms() []string {
	inHex := hex.EncodeToString([]byte(n))
	forms := []string{string(n), inHex, strings.ToUpper(inHex)}
	for skip := range min(3, len(n)) {
		// Only whole groups of three bytes encode the same whatever surrounds them.
		groups := []byte(n[skip : skip+(len(n)-skip)/3*3])
		forms = append(forms, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
	}
	return forms
}

// In reports whether data holds the marker as it is, in hex or in base64.
func (n Needle) In(data []byte) bool {
	return slices.ContainsFunc(n.forms(), func(form string) bool { return bytes.Contains(data, []byte(form)) })
}

// Search returns the paths under dir whose name or content holds any of the
// needles. A running process may remove files during the search.
func Search(tb testing.TB, dir string, needles ...Needle) (paths []string) {
	tb.Helper()
	must(tb, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		} else if err != nil {
			return err
		}
		if slices.ContainsFunc(needles, func(n Needle) bool { return n.In(content) || n.In([]byte(entry.Name())) }) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}
