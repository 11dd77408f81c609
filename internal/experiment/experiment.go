// Package experiment reads a GLADOS manifest or a Weights & Biases sweep file, and expands it into trials.
//
// For a manifest, it gives the trials that GLADOS gives wherever GLADOS is right.
// Elsewhere it gives the right ones, or an error if there are none, and
// CheckGLADOS keeps the manifest from reaching a GLADOS runner.
package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Format is the kind of config file that a trial is given, and that file's extension.
type Format string

// The config formats.
const (
	INI  Format = "ini"
	YAML Format = "yaml"
)

// Kind is the format of the file that describes an experiment.
type Kind string

// The kinds of file.
const (
	Manifest  Kind = "manifest"   // GLADOS's manifest.yml
	SweepFile Kind = "sweep file" // the sweep.yaml of Weights & Biases
)

// Untitled is the Name of an experiment whose file gives none.
const Untitled = "Untitled"

// Experiment is a valid file of either kind. Only Parse, Apply and With make one. A caller may set
// Name, Description and Tags before Marshal; the rest is read-only.
type Experiment struct {
	Kind   Kind
	Search Search
	// Request is what With has applied and Marshal does not write.
	Request Request
	Settings
	Name, Description           string
	Tags                        []string
	TrialResult, TrialExtraFile string
	ResultLine                  int // 0 is the header, 1 the first row, -1 the last
	Scatter                     bool
	ScatterX, ScatterY          string
	Timeout                     time.Duration // of one trial
	Executable                  string        // a slash-separated path inside the bundle, or ""
	Format                      Format
	Warnings                    []Fault // legal, but probably not what was meant

	timeoutGiven bool
	sendEmail    bool
	template     string // GLADOS's dumbTextArea
	templateLine int
	params       []param

	parameters []parameter // a sweep file's, in place of params
	command    []string    // as written; nil for the default

	stock   Faults // found while reading; CheckGLADOS adds the rest
	sweep   *sweep
	layout  layout
	private []string // see PrivateColumns

	// With sets these.
	declared *Search // the file's own
	space    *space  // nil for a grid
}

// layout turns a trial's values, in the order of the sweep's keys, into its config and its CSV cells.
type layout interface {
	config(row []value) []byte
	columns() []string
	privateColumns() []string
	cells(row []value) []string
}

// compile derives the sweep and the layout from the parameters and the template.
func (m *Experiment) compile(r *report) {
	if m.Kind == SweepFile {
		m.compileSweepFile()
		return
	}
	if m.sweep = newSweep(m.params, r); m.sweep == nil {
		return
	}
	t := template{m.template, m.templateLine, m.sweep.keys}
	switch {
	case t.largest() > maxConfig:
		r.fault(t.line, "a trial's config would be larger than %d MiB", maxConfig>>20)
	case m.Format == YAML:
		m.layout = newYAMLLayout(t, r)
	default:
		m.layout = newINILayout(t, r)
	}
}

// MaxTrials is the largest sweep worth running. Parse accepts a larger one, since an Override may narrow it.
const MaxTrials = 10_000_000

// Count is the number of trials, at least 1. It saturates at math.MaxInt64.
func (m *Experiment) Count() int64 {
	switch s := m.Search; {
	case m.space != nil:
		return times(m.space.settings, m.space.repeats())
	case s.Method != Grid:
		return s.Trials
	case s.Trials > 0:
		return min(s.Trials, m.sweep.count())
	}
	return m.sweep.count()
}

// Names lists the keys that every trial sets, in the order of Trial.Values.
func (m *Experiment) Names() []string { return keyNames(m.sweep.keys) }

// Columns names the parameter columns of the results CSV.
func (m *Experiment) Columns() []string { return slices.Clone(m.layout.columns()) }

// Trial is one combination of parameters.
type Trial struct {
	layout layout
	row    []value
}

// Trial returns trial i, for 0 <= i < Count(); a grid's are in GLADOS's order. If the method samples,
// only trial 0 is defined: a point that it could choose. It is safe for concurrent use.
func (m *Experiment) Trial(i int64) Trial {
	if m.Search.Method == Points {
		return m.point(i)
	}
	return Trial{m.layout, m.sweep.row(i)}
}

// Values gives the text of each of Experiment.Names.
func (t Trial) Values() []string { return texts(t.row) }

// Config is the file whose path the program is given: as its argument or, for a sweep file, in WANDB_SWEEP_PARAM_PATH.
func (t Trial) Config() []byte { return t.layout.config(t.row) }

// Cells gives the text of each of Experiment.Columns.
func (t Trial) Cells() []string { return t.layout.cells(t.row) }

// Fault is one thing wrong with a file.
type Fault struct {
	Line    int // 0 if it belongs to no line
	Message string
}

func (f Fault) String() string {
	if f.Line == 0 {
		return f.Message
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Message)
}

// Faults is all that is wrong with a file, in the order of its lines.
// Its text quotes the file, so it is not for the agent.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// maxFaults bounds each list of a report.
const maxFaults = 100

func (fs *Faults) add(line int, format string, args ...any) {
	switch {
	case len(*fs) < maxFaults:
		*fs = append(*fs, Fault{line, fmt.Sprintf(format, args...)})
	case len(*fs) == maxFaults:
		*fs = append(*fs, Fault{line, "too many more to list"})
	}
}

func (fs Faults) sorted() Faults {
	slices.SortStableFunc(fs, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(fs)
}

// report collects what is found while a file is read.
type report struct {
	faults, warnings Faults
	stock            Faults // what only GLADOS's runner gets wrong
	python           bool   // values are typed as Python reads YAML, and not as JavaScript does
	failures         int    // counts faults past maxFaults too
}

func (r *report) fault(line int, format string, args ...any) {
	r.failures++
	r.faults.add(line, format, args...)
}
