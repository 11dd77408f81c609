package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/durable"
	"glados-agent/keys"
)

// syncDelay is how much finished work a power cut can undo. A crash of the console undoes none.
const syncDelay = 200 * time.Millisecond

// spoolWriter appends to a spool, for several trials at once.
type spoolWriter struct {
	spool

	mu      sync.Mutex
	size    int64
	pending *time.Timer // the next sync
	syncErr error
}

// resume opens or creates a spool, and visits its records. It cuts the spool
// after the last record that opens, so the trials beyond that are run again.
func (s spools) resume(id string, visit func(record)) (_ *spoolWriter, err error) {
	defer func() { err = explainDiskFull(err, s.dir) }()
	opened, err := s.open(id, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	w := &spoolWriter{spool: opened}
	end, err := w.file.Seek(0, io.SeekEnd)
	if err == nil {
		err = w.scan(end, true, func(offset int64, rec record) {
			_, length, _ := w.header(offset) // scan has just read it
			w.size = offset + frameHeader + length
			visit(rec)
		})
	}
	if w.size < end && (err == nil || errors.Is(err, keys.ErrForged)) {
		err = w.file.Truncate(w.size)
	}
	if err = errors.Join(err, durable.SyncDir(s.dir)); err != nil {
		_ = w.file.Close()
		return nil, err
	}
	return w, nil
}

func (w *spoolWriter) append(kind byte, content []byte) (offset int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	frame := w.seal(kind, w.size, content)
	if _, err := w.file.WriteAt(frame, w.size); err != nil {
		return 0, w.explain(err)
	}
	offset, w.size = w.size, w.size+int64(len(frame))
	if w.pending == nil {
		w.pending = time.AfterFunc(syncDelay, w.sync)
	}
	return offset, w.explain(w.syncErr)
}

func (w *spoolWriter) explain(err error) error { return explainDiskFull(err, w.file.Name()) }

func (w *spoolWriter) sync() {
	w.mu.Lock()
	w.pending = nil
	w.mu.Unlock()
	if err := w.file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		w.mu.Lock()
		w.syncErr = err
		w.mu.Unlock()
	}
}

func (w *spoolWriter) appendRecord(rec record) error {
	content, err := json.Marshal(rec, recordOptions)
	if err == nil {
		_, err = w.append(kindRecord, content)
	}
	return err
}

// appendContent seals all of src, and returns its chunks' offsets.
func (w *spoolWriter) appendContent(ctx context.Context, src io.Reader) (chunks []int64, err error) {
	var chunk bytes.Buffer
	for ctx.Err() == nil {
		chunk.Reset()
		if n, err := chunk.ReadFrom(io.LimitReader(src, maxChunk)); n == 0 || err != nil {
			return chunks, err
		}
		offset, err := w.append(kindChunk, chunk.Bytes())
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, offset)
	}
	return nil, ctx.Err()
}

// close returns the spool's length once all of it is durable.
func (w *spoolWriter) close() (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending != nil {
		w.pending.Stop()
	}
	return w.size, w.explain(errors.Join(w.syncErr, w.file.Sync(), w.file.Close()))
}
