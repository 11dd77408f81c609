package mask

import (
	"bytes"
	"slices"
)

// Finder is a writer that notices whether one of the secrets has been written to it.
type Finder struct {
	Secrets Secrets
	Found   bool

	recent []byte
}

func (f *Finder) Write(p []byte) (int, error) {
	f.recent = append(f.recent, p...)
	f.Found = f.Found || slices.ContainsFunc(f.Secrets, func(secret string) bool { return bytes.Contains(f.recent, []byte(secret)) })
	f.recent = slices.Delete(f.recent, 0, max(0, len(f.recent)-f.Secrets.Reach()))
	return len(p), nil
}
