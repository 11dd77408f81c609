package engine

import (
	"bytes"
	"context"
	"encoding/binary"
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
// at the first frame that does not open, so those trials are run again.
func (s spools) resume(id string, visit func(record)) (*spoolWriter, error) {
	opened, err := s.open(id, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	w := &spoolWriter{spool: opened}
	end, err := w.file.Seek(0, io.SeekEnd)
	if err == nil {
		w.size, err = w.scan(end, true, func(_ int64, rec record) { visit(rec) })
	}
	if errors.Is(err, keys.ErrForged) {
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
	sealed := w.box.Seal(w.label(kind, w.size), content)
	frame := append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(sealed))), sealed...)
	if _, err := w.file.WriteAt(frame, w.size); err != nil {
		return 0, err
	}
	offset, w.size = w.size, w.size+int64(len(frame))
	if w.pending == nil {
		w.pending = time.AfterFunc(syncDelay, w.sync)
	}
	return offset, w.syncErr
}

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
	return w.size, errors.Join(w.syncErr, w.file.Sync(), w.file.Close())
}
