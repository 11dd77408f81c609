package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// End is an offset past the end of any log.
const End int64 = math.MaxInt64

// ActionUnreadable is the Action that a Reader gives to a line that is not a record.
const ActionUnreadable = "unreadable_line"

const (
	followInterval = 100 * time.Millisecond
	// streamPage is how many records Tail and Follow hold at once.
	streamPage = 1000
)

// Entry is a record and its place in the file.
type Entry struct {
	Record
	Offset, End int64 // where its line starts, and where the next does
}

// Page is the records that a Filter picked from one stretch of the log.
type Page struct {
	Entries []Entry // oldest first
	// Start and End bound the stretch: go on with Before(Start) or After(End).
	// Start is 0 when there is nothing earlier.
	Start, End int64
}

// Reader pages through a log, with no index and in flat memory. It has no key,
// so it does not authenticate what it reads: Verify does. It is safe for concurrent use, and
// holds no file open between calls.
type Reader struct{ path string }

// OpenReader returns a reader of the log in dir. A missing log is fs.ErrNotExist.
func OpenReader(dir string) (*Reader, error) {
	r := &Reader{path: filepath.Join(dir, FileName)}
	if _, err := r.Size(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) open() (*os.File, int64, error) {
	f, info, err := openRegular(r.path, os.O_RDONLY)
	if err != nil {
		return nil, 0, fmt.Errorf("opening the audit log: %w", err)
	}
	return f, info.Size(), nil
}

// Size returns the log's length in bytes.
func (r *Reader) Size() (int64, error) {
	f, size, err := r.open()
	if err != nil {
		return 0, err
	}
	return size, f.Close()
}

// Before returns the last n matching records that end by offset, which is End
// or comes from a Page or an Entry.
func (r *Reader) Before(ctx context.Context, offset int64, n int, filter Filter) (Page, error) {
	f, size, err := r.open()
	if err != nil {
		return Page{}, err
	}
	defer f.Close()
	page := Page{End: min(offset, size)}
	collect := page.collector(n, filter)
	page.Start, err = scanBackward(ctx, f, page.End, func(at int64, text []byte) bool {
		if at+int64(len(text)) == size && !endsLine(text) {
			page.End = at // the line is still being written
			return true
		}
		return collect(at, text)
	})
	if n <= 0 {
		page.Start = page.End
	}
	slices.Reverse(page.Entries)
	return page, err
}

// After returns the first n matching records from offset on, which is 0 or
// comes from a Page or an Entry. If the log has become shorter than offset, it
// starts again from the beginning.
func (r *Reader) After(ctx context.Context, offset int64, n int, filter Filter) (Page, error) {
	f, size, err := r.open()
	if err != nil {
		return Page{}, err
	}
	defer f.Close()
	if offset > size {
		offset = 0
	}
	page := Page{Start: offset, End: offset}
	if n > 0 {
		page.End, err = scanForward(ctx, f, offset, size, page.collector(n, filter))
	}
	return page, err
}

// Tail hands the last n matching records to take, oldest first and a page at a
// time, and returns the offset from which to Follow.
func (r *Reader) Tail(ctx context.Context, n int, filter Filter, take func([]Entry) error) (int64, error) {
	last, err := r.Before(ctx, End, min(n, streamPage), filter)
	// Of the earlier pages, only their places are kept on the way back.
	var ends []int64
	var sizes []int
	for page := last; err == nil; {
		if n -= len(page.Entries); n <= 0 || page.Start == 0 {
			break
		}
		page, err = r.Before(ctx, page.Start, min(n, streamPage), filter)
		ends, sizes = append(ends, page.End), append(sizes, len(page.Entries))
	}
	for i := len(ends) - 1; i >= 0 && err == nil; i-- {
		var page Page
		if page, err = r.Before(ctx, ends[i], sizes[i], filter); err == nil {
			err = take(page.Entries)
		}
	}
	if err != nil {
		return 0, err
	}
	return last.End, take(last.Entries)
}

// Follow hands each matching record from offset on to take, as they arrive,
// until take fails or ctx ends. It waits for a log that has gone missing.
func (r *Reader) Follow(ctx context.Context, offset int64, filter Filter, take func([]Entry) error) error {
	for {
		page, err := r.After(ctx, offset, streamPage, filter)
		if err == nil {
			offset = page.End
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(page.Entries) > 0 {
			if err := take(page.Entries); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
	}
}

// collector adds matching lines to the page until it has n.
func (p *Page) collector(n int, filter Filter) visitor {
	prefilter := newPrefilter(filter)
	return func(offset int64, text []byte) bool {
		if n > 0 && prefilter.passes(text) {
			if r := readLine(text); filter.Match(r) {
				p.Entries = append(p.Entries, Entry{r, offset, offset + int64(len(text))})
			}
		}
		return len(p.Entries) < n
	}
}

// readLine makes a record of any line, so that damage is shown and not skipped.
func readLine(text []byte) Record {
	r, ok := decodeRecord(text)
	if !ok {
		r = Record{Action: ActionUnreadable, Result: Failure, Detail: string(bytes.TrimSpace(text))}
		r.clip()
	}
	return r
}
