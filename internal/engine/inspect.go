package engine

import (
	"bytes"
	"errors"
	"os"
	"slices"
)

// TrialDetail is the end of what a trial has printed, as a terminal would leave it, and one of its curves.
type TrialDetail struct {
	Output string
	Curve  []Point
}

// Inspect reads a trial that a Feed gave, for the operator alone. A running trial has a curve only of the run's metric, as it is printed.
func (e *Engine) Inspect(t *Trial, metric string) (d TrialDetail, err error) {
	var printed []byte
	if t.State != TrialRunning {
		printed, d.Curve, err = e.readFinished(t, metric)
	} else if active := e.activeTrial(t.Experiment, t.Number); active == nil {
		return d, ErrTrialEnded
	} else if printed = active.output(); len(t.Results) > 0 && t.Results[0].Name == metric {
		d.Curve = active.curve()
	}
	d.Output = tailOf(bytes.NewReader(printed), maxShownOutput)
	// Taking out a terminal's sequences can put a secret together.
	if bytes.ContainsAny(printed, "\x1b\b\r") && e.config.Access != nil {
		access, _ := e.config.Access(t.Experiment) // a secret that has been removed is no longer masked
		d.Output = access.masks().Text(d.Output)
	}
	return d, err
}

// ErrTrialEnded means that a trial is no longer running.
var ErrTrialEnded = errors.New("that trial is no longer running")

func (e *Engine) readFinished(t *Trial, metric string) (printed []byte, curve []Point, err error) {
	s, err := e.spools.open(t.Experiment, os.O_RDONLY)
	if err != nil {
		return nil, nil, err
	}
	defer s.file.Close()
	rec, err := s.record(t.record)
	if err != nil || len(rec.Members) == 0 {
		return []byte(rec.printed()), nil, err
	}
	for _, offset := range slices.Backward(rec.Members[0].Chunks) { // see collect
		chunk, err := s.frame(kindChunk, offset)
		if err != nil {
			return nil, nil, err
		}
		if printed = append(chunk, printed...); len(printed) >= maxShownOutput {
			break
		}
	}
	curve, err = s.curve(rec, metric)
	return lastShown(printed), curve, err
}
