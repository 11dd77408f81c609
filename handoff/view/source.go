// Package view turns an artifact into what the operator looks at and what the
// agent is given: views, statistics, diffs and warnings. It keeps no state and
// writes no file.
package view

import (
	"bufio"
	"context"
	"io"
	"sync/atomic"
)

// Kind is the type of an artifact.
type Kind string

// The kinds of artifact.
const (
	Results Kind = "results"
	Logs    Kind = "logs"
	Archive Kind = "archive"
	Curves  Kind = "curves"
	Listing Kind = "listing" // of a folder
	File    Kind = "file"
	Status  Kind = "status" // of a service
	Output  Kind = "output" // of a job
)

// IsTable reports whether an artifact of this kind is meant to be CSV.
func (k Kind) IsTable() bool { return k == Results || k == Curves || k == Listing }

// Source is an artifact. Data is only ever read with ReadAt, so it can be shared.
type Source struct {
	Kind       Kind
	Data       *io.SectionReader
	Parameters []string // the parameter columns, if known
	// Private names the parameter columns that the agent was never told. Set it
	// for every kind: logs and archives can hold the same values.
	Private []string
	// Log is the run's log. It is set only beside results, and only if some trial failed.
	Log     *io.SectionReader
	Trials  int64    // 0 if unknown
	Secrets []string // masked before the text is cut in any way
	Search  Search
}

// Text returns the masked text that views are cut from: the artifact itself,
// or an archive's named member, or with no name its list of members.
func (s Source) Text(ctx context.Context, member string) (*io.SectionReader, error) {
	if s.Kind != Archive {
		if member != "" {
			return nil, errNotArchive
		}
		return masked(s.Data, s.Secrets), nil
	}
	z, err := OpenZip(s.Data, s.Secrets)
	if err != nil {
		return nil, err
	}
	return z.Text(ctx, member)
}

// blockSize spans several of a sealed file's chunks, each of which is
// decrypted whole however little of it is asked for.
const blockSize = 512 << 10

type progressKey struct{}

// WithProgress makes this package's long calls add the bytes they read to done.
func WithProgress(ctx context.Context, done *atomic.Int64) context.Context {
	return context.WithValue(ctx, progressKey{}, done)
}

// progressReader is a reader that reports progress and stops when its context ends.
type progressReader struct {
	ctx context.Context
	r   io.Reader
}

func (w progressReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.r.Read(p)
	if done, ok := w.ctx.Value(progressKey{}).(*atomic.Int64); ok {
		done.Add(int64(n))
	}
	return n, err
}

// stream reads data from start to end, in large blocks.
func stream(ctx context.Context, data *io.SectionReader) *bufio.Reader {
	own := io.NewSectionReader(data, 0, data.Size())
	return bufio.NewReaderSize(progressReader{ctx, own}, int(min(blockSize, data.Size()+1)))
}

// ReadRange returns the bytes of data in [from, to), cut to its bounds.
func ReadRange(data *io.SectionReader, from, to int64) ([]byte, error) {
	from = max(from, 0)
	buf := make([]byte, max(min(to, data.Size())-from, 0))
	_, err := io.ReadFull(io.NewSectionReader(data, from, int64(len(buf))), buf)
	return buf, err
}
