package view

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"glados-agent/internal/visible"
	"glados-agent/keys/mask"
)

const (
	// MaxMemberBytes bounds a member that is opened. It is unpacked into
	// memory, since plaintext never goes to disk.
	MaxMemberBytes    = 64 << 20
	maxDirectoryBytes = 32 << 20
)

var errNotArchive = errors.New("only an archive has members")

// Member is a file in an archive. Nothing is ever unpacked under its name.
type Member struct {
	Name   string // masked, and safe to draw and store
	Size   int64  // as declared; unpacking more than that fails
	Unsafe bool   // the name leads out of the folder that it would be unpacked into
	file   *zip.File
}

// Zip is an open archive. It is safe for concurrent use.
type Zip struct {
	Members []Member // by name, log2 before log10
	secrets mask.Secrets
}

// OpenZip reads an archive's directory.
func OpenZip(data *io.SectionReader, secrets []string) (*Zip, error) {
	blocks := &blockCache{data: data, budget: maxDirectoryBytes}
	r, err := zip.NewReader(blocks, data.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("not readable as an archive: %w", err)
	}
	blocks.budget = unlimited
	z := &Zip{secrets: secrets}
	for _, f := range r.File {
		if strings.HasSuffix(f.Name, "/") && f.UncompressedSize64 == 0 {
			continue
		}
		const petabyte = 1 << 50
		z.Members = append(z.Members, Member{
			Name:   cmp.Or(visible.Text(string(z.secrets.Apply([]byte(f.Name)))), "(unnamed)"),
			Size:   int64(min(f.UncompressedSize64, petabyte)),
			Unsafe: !fs.ValidPath(strings.ReplaceAll(strings.TrimPrefix(f.Name, "./"), `\`, "/")),
			file:   f,
		})
	}
	slices.SortStableFunc(z.Members, func(a, b Member) int { return compareNames(a.Name, b.Name) })
	return z, nil
}

// compareNames orders runs of digits by their length first, and so by their value.
func compareNames(a, b string) int {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	isDigit := func(s string, i int) bool { return i >= 0 && i < len(s) && '0' <= s[i] && s[i] <= '9' }
	if isDigit(a, i-1) || isDigit(a, i) && isDigit(b, i) {
		for j := i; isDigit(a, j) || isDigit(b, j); j++ {
			if !isDigit(a, j) {
				return -1
			} else if !isDigit(b, j) {
				return 1
			}
		}
	}
	return strings.Compare(a[i:], b[i:])
}

// Text returns a member's masked content or, with no name, the members' names and sizes as CSV.
func (z *Zip) Text(ctx context.Context, name string) (*io.SectionReader, error) {
	if name == "" {
		return z.listing(), nil
	}
	m, err := z.find(name)
	if err != nil {
		return nil, err
	}
	return z.Peek(ctx, m, m.Size)
}

func (z *Zip) find(name string) (Member, error) {
	i, found := slices.BinarySearchFunc(z.Members, name, func(m Member, name string) int { return compareNames(m.Name, name) })
	switch {
	case !found:
		return Member{}, fmt.Errorf("there is no member %q", shorten(name))
	case i+1 < len(z.Members) && z.Members[i+1].Name == name:
		return Member{}, fmt.Errorf("several members are named %q", shorten(name))
	}
	return z.Members[i], nil
}

// Peek returns up to limit bytes of a member's masked content.
func (z *Zip) Peek(ctx context.Context, m Member, limit int64) (*io.SectionReader, error) {
	limit = min(limit, m.Size)
	if limit > MaxMemberBytes {
		return nil, fmt.Errorf("%s unpacks to %s, over the limit of %s: export the archive instead",
			shorten(m.Name), humanize.IBytes(uint64(m.Size)), humanize.IBytes(MaxMemberBytes))
	}
	reach := int64(z.secrets.Reach())
	content := bytes.NewBuffer(make([]byte, 0, limit+reach+bytes.MinRead))
	if err := m.unpack(ctx, content, limit+reach); err != nil {
		return nil, err
	}
	return io.NewSectionReader(masked(inMemory(content.Bytes()), z.secrets), 0, limit), nil
}

// unpack writes up to limit bytes of the member.
func (m Member) unpack(ctx context.Context, w io.Writer, limit int64) error {
	r, err := m.file.Open()
	if err == nil {
		defer r.Close()
		_, err = io.Copy(w, io.LimitReader(progressReader{ctx, r}, limit))
	}
	if err != nil {
		return fmt.Errorf("unpacking %s: %w", shorten(m.Name), err)
	}
	return nil
}

func (z *Zip) listing() *io.SectionReader {
	var list bytes.Buffer
	w := csv.NewWriter(&list) // a bytes.Buffer takes every write
	_ = w.Write([]string{"member", "bytes"})
	for _, m := range z.Members {
		_ = w.Write([]string{m.Name, strconv.FormatInt(m.Size, 10)})
	}
	w.Flush()
	return inMemory(list.Bytes())
}

func inMemory(b []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}

const unlimited = 1 << 62

// blockCache serves archive/zip's many small reads from whole chunks of a sealed file.
type blockCache struct {
	mu     sync.Mutex
	data   *io.SectionReader
	budget int64 // how much more may be read
	start  int64
	block  []byte
}

func (c *blockCache) ReadAt(p []byte, off int64) (int, error) {
	const chunk = 64 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.budget -= int64(len(p)); c.budget < 0 {
		return 0, fmt.Errorf("its list of members is over %d MiB", maxDirectoryBytes>>20)
	}
	if off < 0 || off >= c.data.Size() {
		return 0, io.EOF
	}
	if end := off + int64(len(p)); off < c.start || end > c.start+int64(len(c.block)) {
		start := off / chunk * chunk
		block, err := ReadRange(c.data, start, (end+chunk-1)/chunk*chunk)
		if err != nil {
			return 0, err
		}
		c.start, c.block = start, block
	}
	return bytes.NewReader(c.block).ReadAt(p, off-c.start)
}
