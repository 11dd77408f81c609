package view

import (
	"context"
	"io"
)

// Search says what an experiment's results were a search for. Any of it may be unknown.
type Search struct {
	Metric     string
	Maximize   bool
	Swept      []string // the parameters that vary between trials
	LogScale   []string // those of them that were searched on a log scale
	RepeatOver string   // the parameter, such as a seed, over which each setting was repeated
	// Curves opens a CSV with the columns trial, step, metric and value. It can
	// be large, and is only drawn for the operator: no view is cut from it.
	Curves func(context.Context) (io.ReadCloser, error)
}
