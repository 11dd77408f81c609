package folder

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"glados-agent/handoff/bundle"
)

// suspects picks the files that are opened to see whether they are private keys. Opening costs several times what
// listing does, so like staging it stops at bundle.MaxEntries. Past that it takes the rarest extensions: the rest is bulk data.
func suspects(entries []Entry) (chosen []int) {
	byExtension := map[string][]int{}
	for i, e := range entries {
		if bundle.FitsKey(e.Size) {
			extension := path.Ext(e.Name)
			byExtension[extension] = append(byExtension[extension], i)
		}
	}
	rarer := func(a, b []int) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a[0], b[0])) }
	for _, kind := range slices.SortedFunc(maps.Values(byExtension), rarer) {
		if len(chosen)+len(kind) > bundle.MaxEntries {
			break
		}
		chosen = append(chosen, kind...)
	}
	return chosen
}

// leaveOutKeys moves private keys, whatever they are called, from the entries to what is private.
func (c *Contents) leaveOutKeys(ctx context.Context, f *Folder) error {
	isKey := make([]bool, len(c.Entries))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(suspects(c.Entries), batch) {
		group.Go(func() error {
			for _, i := range some { // what cannot be read here cannot be released either
				e := c.Entries[i]
				isKey[i], _ = bundle.IsPrivateKey(e.Size, func() (io.ReadCloser, error) { return open(f.root, e.Name) })
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	kept := c.Entries[:0]
	for i, e := range c.Entries {
		if isKey[i] {
			c.Private = append(c.Private, f.Path(e.Name))
		} else {
			kept = append(kept, e)
		}
	}
	c.Entries = kept
	return nil
}
