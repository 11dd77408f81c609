package folder

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/csv"
	"hash"
	"io"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// IDs is the key under which one resource's names become opaque ids. An id is a keyed digest of the name,
// and a check of that digest, so whether it was ever given out can be told without a look at the folder.
type IDs []byte

const (
	idPrefix              = "f"
	digestSize, checkSize = 8, 4
)

var idEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// namer makes ids, for one goroutine.
type namer struct {
	mac     hash.Hash
	in, out []byte
}

func (key IDs) namer() *namer { return &namer{mac: hmac.New(sha256.New, key)} }

func (n *namer) sum() []byte {
	n.mac.Reset()
	n.mac.Write(n.in)
	n.out = n.mac.Sum(n.out[:0])
	return n.out
}

func (n *namer) id(name string) string {
	n.in = append(append(n.in[:0], "name:"...), name...)
	return n.withCheck(n.sum()[:digestSize])
}

func (n *namer) withCheck(digest []byte) string {
	const label = "check:"
	n.in = append(append(n.in[:0], label...), digest...)
	check := n.sum()[:checkSize]
	return idPrefix + idEncoding.EncodeToString(append(n.in[len(label):], check...))
}

// Valid reports whether id could be that of a name, whether or not any file has that name.
func (key IDs) Valid(id string) bool {
	raw, _ := idEncoding.DecodeString(id[min(len(id), len(idPrefix)):])
	return len(raw) > digestSize && hmac.Equal([]byte(id), []byte(key.namer().withCheck(raw[:digestSize])))
}

// Find returns the entry that has the id.
func (key IDs) Find(entries []Entry, id string) (Entry, bool) {
	n := key.namer()
	if i := slices.IndexFunc(entries, func(e Entry) bool { return n.id(e.Name) == id }); i >= 0 {
		return entries[i], true
	}
	return Entry{}, false
}

// PathColumn identifies a row of a listing.
const PathColumn = "path"

// Listing is the entries as CSV. A folder's path ends in a slash.
func (key IDs) Listing(entries []Entry) io.Reader {
	parts := []io.Reader{bytes.NewBufferString("file_id," + PathColumn + ",bytes,modified\n")}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(entries, 4096) {
		const usualRow = 80 // bytes
		part := bytes.NewBuffer(make([]byte, 0, usualRow*len(some)))
		parts = append(parts, part)
		group.Go(func() error {
			n, rows := key.namer(), csv.NewWriter(part)
			for _, e := range some {
				path := e.Name
				if e.IsDir {
					path += "/"
				}
				_ = rows.Write([]string{n.id(e.Name), path, strconv.FormatInt(e.Size, 10), e.Modified.UTC().Format(time.RFC3339)}) // a buffer takes every write
			}
			rows.Flush()
			return nil
		})
	}
	_ = group.Wait()
	return io.MultiReader(parts...)
}
