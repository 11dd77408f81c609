package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/panics"
)

// outputs reads an experiment's spool in trial order.
type outputs struct {
	row      experimentRow
	manifest *experiment.Experiment
	spool    spool
	index    []int64 // by trial: one more than its record's offset, or 0 if it never finished
}

var writers = map[glados.Kind]func(*outputs, io.Writer) error{
	glados.Results: (*outputs).writeResults, glados.Logs: (*outputs).writeLog, glados.Archive: (*outputs).writeArchive,
	glados.Curves: (*outputs).writeCurves,
}

// Download streams an output of an experiment that has started and ended, however
// its trials fared. The size is not known beforehand.
func (e *Engine) Download(_ context.Context, id string, kind glados.Kind) (io.ReadCloser, int64, error) {
	if writers[kind] == nil {
		return nil, 0, glados.ErrInvalid
	}
	o, err := e.openOutputs(id)
	if err != nil {
		return nil, 0, err
	}
	return o.stream(kind), -1, nil
}

// stream closes o once the output has been read, or its reader closed.
func (o *outputs) stream(kind glados.Kind) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		defer o.close()
		w.CloseWithError(unavailable(panics.Catch(func() error { return o.write(w, kind) })))
	}()
	return r
}

func (o *outputs) write(w io.Writer, kind glados.Kind) error {
	write, buffered := writers[kind], bufio.NewWriterSize(w, 64<<10)
	if write == nil {
		return glados.ErrInvalid
	}
	if err := write(o, buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

func (e *Engine) openOutputs(id string) (*outputs, error) {
	row, err := e.find(id)
	if err != nil {
		return nil, err
	}
	if row.EndedOn == 0 {
		return nil, glados.ErrNotAvailable
	}
	return e.readOutputs(row, (*outputs).readIndex)
}

func (e *Engine) readOutputs(row experimentRow, readIndex func(*outputs) error) (_ *outputs, err error) {
	o := &outputs{row: row}
	if o.manifest, err = row.parse(); err != nil {
		return nil, fmt.Errorf("%w: the stored manifest does not parse", glados.ErrUnavailable)
	}
	if row.EndedOn != 0 && row.Spooled == 0 {
		return o, nil
	}
	if o.spool, err = e.spools.open(row.ID, os.O_RDONLY); err == nil {
		err = readIndex(o)
	} else if row.EndedOn == 0 && errors.Is(err, os.ErrNotExist) { // the run has only just begun
		o.row.EndedOn, err = row.StartedOn, nil
	}
	if err != nil {
		o.close()
		return nil, unavailable(fmt.Errorf("reading the experiment's output: %w", err))
	}
	return o, nil
}

func (o *outputs) readIndex() error {
	o.index = make([]int64, o.row.Total)
	var found int64
	err := o.spool.scan(o.row.Spooled, false, func(offset int64, rec record) {
		o.index[rec.Trial] = offset + 1
		found++
	})
	if err == nil && found != o.row.Finished {
		return fmt.Errorf("it has %d of %d trials", found, o.row.Finished)
	}
	return err
}

func (o *outputs) close() { _ = o.spool.file.Close() }

// each visits the finished trials in order, until visit fails.
func (o *outputs) each(visit func(record) error) error {
	for _, position := range o.index {
		if position == 0 {
			continue
		}
		rec, err := o.spool.record(position - 1)
		if err == nil {
			err = visit(rec)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
