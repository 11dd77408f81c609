package engine

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/keys"
)

// Snapshot is an experiment's outputs as they stood at one moment. It is for the operator alone.
type Snapshot struct {
	*outputs
	engine *Engine
}

// Snapshot reads the trials that have finished, whether or not the run has ended. Close it.
func (e *Engine) Snapshot(id string) (*Snapshot, error) {
	row, err := e.find(id)
	if err != nil {
		return nil, err
	}
	if row.StartedOn == 0 {
		return nil, fmt.Errorf("%w: it has not been started", glados.ErrNotAvailable)
	}
	read := (*outputs).readSoFar
	if row.EndedOn != 0 {
		read = (*outputs).readIndex
	}
	o, err := e.readOutputs(row, read)
	if err != nil {
		return nil, err
	}
	return &Snapshot{o, e}, nil
}

// readSoFar indexes a spool that is being written, so its end is wherever the first frame is not whole yet.
func (o *outputs) readSoFar() error {
	o.index = make([]int64, o.row.Total)
	var c counts
	err := o.spool.scan(math.MaxInt64, false, func(offset int64, rec record) {
		o.index[rec.Trial] = offset + 1
		c.add(rec)
	})
	o.row.Finished, o.row.Passed, o.row.Stopped, o.row.EndedOn = c.finished, c.passed, c.stopped, time.Now().UnixMilli()
	if errors.Is(err, keys.ErrForged) {
		return nil
	}
	return err
}

// Close frees the snapshot.
func (s *Snapshot) Close() { s.close() }

// Only leaves out every trial but one.
func (s *Snapshot) Only(trial int64) error {
	if trial < 0 || trial >= s.row.Total {
		return fmt.Errorf("there is no trial %d: they are numbered from 0 to %d", trial, s.row.Total-1)
	}
	if trial >= int64(len(s.index)) || s.index[trial] == 0 {
		return fmt.Errorf("trial %d has not finished", trial)
	}
	s.index = s.index[trial : trial+1]
	return nil
}

// Write writes one of the outputs.
func (s *Snapshot) Write(w io.Writer, kind glados.Kind) error { return s.write(w, kind) }

// DownloadSoFar is Download for the operator, who need not wait for the end.
func (e *Engine) DownloadSoFar(id string, kind glados.Kind) (io.ReadCloser, error) {
	s, err := e.Snapshot(id)
	if err != nil {
		return nil, err
	}
	return s.stream(kind), nil
}
