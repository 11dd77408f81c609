package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/glados"
	"glados-agent/internal/visible"
)

// runOutcome is what run ends with. Its JSON is public.
type runOutcome struct {
	ID      string        `json:"id"`
	Name    string        `json:"name"`
	Status  glados.Status `json:"status"`
	Trials  int64         `json:"trials"`
	Passed  int64         `json:"passed"`
	Failed  int64         `json:"failed"`
	Stopped int64         `json:"stopped"`
	Best    *bestTrial    `json:"best"`
	Error   string        `json:"error,omitzero"` // that most failed trials had

	search sweeps.Search
}

type bestTrial struct {
	Trial      int64          `json:"trial"`
	Metric     string         `json:"metric"`
	Value      float64        `json:"value"`
	Parameters jsontext.Value `json:"parameters"`

	names, values []string
}

func outcomeOf(e sweeps.Experiment) runOutcome {
	o := runOutcome{e.ID, e.Name, e.Status, e.Total, e.Passed, e.Failed, e.Stopped, nil, e.CommonError, e.Submission.Search}
	if e.Best == nil {
		return o
	}
	best := &bestTrial{Trial: e.Best.Trial, Metric: e.Best.Metric, Value: e.Best.Value}
	for _, pair := range e.Best.Parameters {
		name, value, _ := strings.Cut(pair, "=")
		best.names, best.values = append(best.names, name), append(best.values, value)
	}
	o.Best, best.Parameters = best, trialObject(best.names, best.values)
	return o
}

func (o runOutcome) print(stdout io.Writer) error {
	w := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	if o.Status == glados.Cancelled {
		fmt.Fprint(w, "Cancelled; the finished trials are kept. ")
	}
	fmt.Fprintf(w, "%d of %d trials passed", o.Passed, o.Trials)
	for _, count := range []struct {
		n    int64
		what string
	}{{o.Failed, "failed"}, {o.Stopped, "stopped early"}, {o.Trials - o.Passed - o.Failed - o.Stopped, "not run"}} {
		if count.n > 0 {
			fmt.Fprintf(w, ", %d %s", count.n, count.what)
		}
	}
	fmt.Fprintln(w, ".")
	if o.Error != "" && o.Status != glados.Failed {
		fmt.Fprintln(w, "The most common error:", visible.Text(o.Error))
	}
	id := o.ID[:shortID]
	switch best := o.Best; {
	case best != nil:
		fmt.Fprintf(w, "\nBest: %s = %v", visible.Text(best.Metric), best.Value)
		if o.search.RepeatOver != "" {
			fmt.Fprintf(w, ", the mean over %s", visible.Text(o.search.RepeatOver))
		}
		fmt.Fprintf(w, ", in trial %d\n", best.Trial)
		for i, name := range best.names {
			fmt.Fprintf(w, "  %s\t%s\n", visible.Text(name), visible.Text(best.values[i]))
		}
		fmt.Fprintf(w, "\nThe best few: glados-agent results %s --best 5\nIts files:    glados-agent export %[1]s DIR --trial %d\n", id, best.Trial)
	case o.Passed > 0 && o.search.Metric == "":
		fmt.Fprintf(w, "\nNo metric was named, so no trial is the best.\nEvery trial: glados-agent results %s\n", id)
		fmt.Fprintf(w, "The best:    glados-agent results %s --best 1 --metric NAME --goal minimize\n", id)
	case o.Passed > 0:
		fmt.Fprintf(w, "\nNo setting has a number for %s.\nEvery trial: glados-agent results %s\n", visible.Text(o.search.Metric), id)
	}
	return w.Flush()
}

// shortID is how much of an id is shown for typing.
const shortID = 8

// failure is nil if the run has come to its end, and a trial has passed.
func (o runOutcome) failure(path string) error {
	switch o.Status {
	case glados.Failed:
		return hint(fmt.Errorf("no trial passed: %s", o.Error), fmt.Sprintf(`"glados-agent try %s" shows a trial's output`, path))
	case glados.Cancelled:
		return errors.New("the run was cancelled")
	}
	return nil
}
