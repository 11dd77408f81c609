package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxFaults bounds the faults that a Report lists.
const maxFaults = 20

// Fault is a place where the log cannot be trusted.
type Fault struct {
	Line   int64  `json:"line"` // counted from 1; one past the last for a fault of the end or the head
	Seq    uint64 `json:"seq"`  // the record that belongs there
	Reason string `json:"reason"`
}

func (f *Fault) Error() string { return fmt.Sprintf("%s, line %d: %s", FileName, f.Line, f.Reason) }

// Report is what Verify saw.
type Report struct {
	Records    int64   // how many records are authentic
	Head       Head    // the last of them
	Faults     []Fault // the first few, in the log's order
	FaultCount int64
	Unfinished bool // the log ends in part of a line that was never acknowledged
}

// Verify checks the whole log in dir against key and the head. It only reads,
// and is safe beside a live writer. If the log cannot be trusted the error is
// the first *Fault, and the Report still covers the records after it.
func Verify(ctx context.Context, dir string, key []byte) (Report, error) {
	// The head comes first, since a writer never lets it pass the log.
	c := newChecker(dir, key)
	var size int64
	f, info, err := openRegular(filepath.Join(dir, FileName), os.O_RDONLY)
	switch {
	case err == nil:
		defer f.Close()
		size = info.Size()
	case !errors.Is(err, fs.ErrNotExist) || errors.Is(c.headErr, errNoHead):
		return Report{}, fmt.Errorf("opening the audit log: %w", err)
	}
	if again, _ := readHead(dir, c.signer); again != c.head {
		c.head.Closed = false // a writer has started since the head was read
	}
	end, err := scanForward(ctx, f, 0, size, func(offset int64, text []byte) bool {
		c.check(offset, text)
		return true
	})
	if err != nil {
		return Report{}, fmt.Errorf("reading the audit log: %w", err)
	}
	c.finish(size)
	c.Head, c.Unfinished = c.good.head(), end < size
	if c.FaultCount > 0 {
		return c.Report, &c.Faults[0]
	}
	return c.Report, nil
}

// checker follows the chain line by line. It picks the chain up again after a
// fault, so that old damage cannot hide new.
type checker struct {
	Report
	signer  *signer
	head    headState
	headErr error

	lines      int64
	good       link   // the last authentic record
	claimed    link   // the last line that looked like a record
	headEnd    int64  // where the head's record ends; 0 until it is seen
	unreported string // the first fault that no later record reports
}

func newChecker(dir string, key []byte) *checker {
	c := &checker{signer: newSigner(key), good: Head{}.link(), claimed: Head{}.link()}
	c.head, c.headErr = readHead(dir, c.signer)
	return c
}

func (c *checker) fault(format string, args ...any) {
	if c.FaultCount++; len(c.Faults) < maxFaults {
		c.Faults = append(c.Faults, Fault{c.lines + 1, c.good.seq + 1, fmt.Sprintf(format, args...)})
	}
	if c.unreported == "" {
		c.unreported = fmt.Sprintf(format, args...)
	}
}

// check takes the next line, and reports whether it is an authentic record, later than all before it.
func (c *checker) check(offset int64, text []byte) (authentic bool) {
	if l, ok := splitLine(text); ok {
		authentic = c.checkRecord(l, text)
		if c.claimed = l.link; l.seq == c.head.Seq && l.link == c.head.link() {
			c.headEnd = offset + int64(len(text))
		}
	} else {
		c.fault("the line after record %d is not an audit record", c.good.seq)
	}
	if endsLine(text) {
		c.lines++
	}
	return authentic
}

func (c *checker) checkRecord(l line, text []byte) bool {
	follows, isReport := l.follows()
	chained := c.signer.verify(c.claimed.mac, l) || c.signer.verify(c.good.mac, l)
	switch {
	case l.seq <= c.good.seq:
		c.fault("record %d is repeated or out of order: it comes after record %d", l.seq, c.good.seq)
		return false
	case chained:
	case l.seq == c.good.seq+1 || l.seq == c.claimed.seq+1:
		c.fault("record %d was changed, or is not from this log", l.seq)
	default:
		c.fault("%s missing or out of order: record %d comes next", span(c.good.seq+1, l.seq-1), l.seq)
	}
	if !chained && (!isReport || !c.signer.verify(follows, l)) {
		return false
	}
	if isReport {
		r, _ := decodeRecord(text)
		c.fault("record %d reports tampering: %s", l.seq, r.Error)
		c.unreported = ""
	}
	c.good = l.link
	c.Records++
	return true
}

// finish compares the end of the chain with the head.
func (c *checker) finish(size int64) {
	switch {
	case c.unused(size):
	case c.headErr != nil:
		c.fault("%v", c.headErr)
	case c.head.Seq > 0 && c.headEnd == 0 && c.good.seq < c.head.Seq:
		c.fault("%s missing from the end: the log was truncated, removed or replaced", span(c.good.seq+1, c.head.Seq))
	case c.head.Seq > 0 && c.headEnd == 0:
		c.fault("record %d is not the one that the head names: the log was replaced", c.head.Seq)
	case c.head.Closed && c.good.seq > c.head.Seq:
		c.fault("the log goes on after its close at record %d: an old head was put back", c.head.Seq)
	case c.headEnd != c.head.Size && c.FaultCount == 0:
		c.fault("the log's length before record %d has changed", c.head.Seq)
	}
}

// unused reports whether no writer has yet got as far as a first head.
func (c *checker) unused(size int64) bool { return size == 0 && errors.Is(c.headErr, errNoHead) }

func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d is", first)
	}
	return fmt.Sprintf("records %d to %d are", first, last)
}
