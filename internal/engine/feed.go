package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"
	"unique"

	"glados-agent/internal/experiment"
	"glados-agent/internal/number"
	"glados-agent/keys"
)

// TrialState is how a trial is doing, or how it ended.
type TrialState string

// The states.
const (
	TrialRunning      TrialState = "running"
	TrialPassed                  = TrialState(statusPassed)
	TrialFailed                  = TrialState(statusFailed)
	TrialTimedOut                = TrialState(statusTimedOut)
	TrialStoppedEarly            = TrialState(statusStopped)
	TrialStopped      TrialState = "stopped" // by the operator
)

// Trial is one row of the operator's live view. It is never changed, and its text is outside text.
type Trial struct {
	Experiment string
	Number     int64
	State      TrialState
	Started    time.Time
	Took       time.Duration // zero while it runs
	// Parameters are the swept ones, each as name=value.
	Parameters []string
	// Results are its first few numbers, the run's metric first. A running trial has the metric's latest value.
	Results []Result
	// Error says in one line why it failed.
	Error string

	record int64 // its offset in the spool
}

// Result is a number that a trial reported.
type Result struct {
	Name  string
	Value float64
}

// Value is NaN if the trial has no such result.
func (t *Trial) Value(name string) float64 {
	for _, r := range t.Results {
		if r.Name == name {
			return r.Value
		}
	}
	return math.NaN()
}

const (
	maxResults = 8
	// maxFed bounds the finished trials that a Feed holds.
	maxFed = 100_000
)

// Feed follows the trials of some experiments, for the operator alone. It reads each finished
// trial once, and costs the runs nothing. It is not safe for concurrent use.
type Feed struct {
	engine   *Engine
	sources  []*feedSource
	finished []*Trial
	most     int
}

// feedSource is how far a Feed has read one experiment.
type feedSource struct {
	id       string
	manifest *experiment.Experiment
	swept    []string
	last     int64 // the offset of the last record read, or -1
	whole    bool
}

// Feed reads nothing yet.
func (e *Engine) Feed(ids ...string) *Feed {
	f := &Feed{engine: e, most: maxFed}
	for _, id := range ids {
		f.sources = append(f.sources, &feedSource{id: id, last: -1})
	}
	return f
}

// Trials returns the running and finished trials, in no order. Of very many, it keeps the best and the latest.
// With an error, it returns those that could be read.
func (f *Feed) Trials() (all []*Trial, err error) {
	for _, s := range f.sources {
		row, missing := f.engine.find(s.id)
		if missing != nil || s.whole || row.StartedOn == 0 {
			continue
		}
		active := f.engine.activeTrials(s.id) // before the spool, so that a trial that ends meanwhile is in one of them
		readErr := f.read(s, row)
		if err = errors.Join(err, readErr); s.manifest == nil {
			continue
		}
		for _, t := range active {
			if !slices.ContainsFunc(f.finished, func(done *Trial) bool { return done.Number == t.number && done.Experiment == s.id }) {
				all = append(all, s.running(t))
			}
		}
	}
	return append(all, f.finished...), err
}

func (f *Feed) read(s *feedSource, row experimentRow) (err error) {
	if s.manifest == nil {
		if s.manifest, err = row.parse(); err != nil {
			return err
		}
		s.swept = s.manifest.SweptNames()
	}
	end, ended := int64(math.MaxInt64), row.EndedOn != 0
	if ended {
		end = row.Spooled
	}
	spool, err := f.engine.spools.open(s.id, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) && (!ended || end == 0) {
		return nil
	} else if err != nil {
		return err
	}
	defer spool.file.Close()
	err = spool.scanFrom(max(s.last, 0), end, false, func(offset int64, rec record) {
		if offset > s.last {
			s.last, f.finished = offset, append(f.finished, s.ended(rec, offset))
			f.trim(objectiveOf(s.manifest))
		}
	})
	if s.whole = ended && err == nil; !ended && errors.Is(err, keys.ErrForged) {
		return nil // that is as far as it has been written
	}
	return err
}

// trim makes room by keeping the better half.
func (f *Feed) trim(o objective) {
	if len(f.finished) <= f.most {
		return
	}
	loss := func(t *Trial) float64 {
		if value := t.Value(o.Metric); t.State == TrialPassed && !math.IsNaN(value) {
			return o.loss(value)
		}
		return math.Inf(1)
	}
	slices.SortFunc(f.finished, func(a, b *Trial) int { return cmp.Or(cmp.Compare(loss(a), loss(b)), b.Started.Compare(a.Started)) })
	f.finished = slices.Clone(f.finished[:f.most/2])
}

func (s *feedSource) trial(n, started int64, values experiment.Trial) *Trial {
	t, texts := &Trial{Experiment: s.id, Number: n, Started: time.UnixMilli(started)}, values.Values()
	for i, name := range s.manifest.Names() {
		if slices.Contains(s.swept, name) {
			t.Parameters = append(t.Parameters, name+"="+texts[i])
		}
	}
	return t
}

func (s *feedSource) running(active *activeTrial) *Trial {
	t := s.trial(active.number, active.started, active.values)
	t.State = TrialRunning
	if curve := active.curve(); len(curve) > 0 {
		t.Results = []Result{{s.manifest.Search.Metric, curve[len(curve)-1].Value}}
	}
	return t
}

func (s *feedSource) ended(rec record, offset int64) *Trial {
	t := s.trial(rec.Trial, rec.Started, trialOf(s.manifest, rec))
	t.State, t.Took, t.record = TrialState(rec.Status), time.Duration(rec.Ended-rec.Started)*time.Millisecond, offset
	if rec.ByOperator {
		t.State = TrialStopped
	}
	if rec.failed() {
		t.Error = strings.Clone(rec.errorLine()) // which lets go of the output around it
		return t
	}
	const maxName = 200
	spec, metric := metricsSpec(s.manifest), objectiveOf(s.manifest).placeIn(rec.Header)
	add := func(i int) {
		name := strings.TrimSpace(rec.Header[i])
		if value, ok := number.Parse(rec.Row[i]); ok && len(t.Results) < maxResults && (i == metric || len(name) <= maxName && !spec.IsParameter(name)) {
			t.Results = append(t.Results, Result{unique.Make(name).Value(), value})
		}
	}
	if metric >= 0 {
		add(metric)
	}
	for i := range rec.Header {
		if i != metric {
			add(i)
		}
	}
	return t
}
