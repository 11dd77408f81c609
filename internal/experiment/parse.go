package experiment

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// defaultTimeout is a trial's deadline, in seconds, when the manifest sets none.
const defaultTimeout = 5 * 60 * 60

// ownTimeoutMark ends what Marshal writes if the file itself chose the default timeout. Marshal writes the default out either way.
const ownTimeoutMark = "# The timeout is the file's own.\n"

// HasOwnTimeout reports whether the user's file sets a timeout.
func (m *Experiment) HasOwnTimeout() bool { return m.timeoutGiven }

func (m *Experiment) readTimeout(from mapping) {
	m.Timeout, m.timeoutGiven = time.Duration(from.integer("timeout", 1, defaultTimeout))*time.Second, from.get("timeout") != nil
}

// topKeys are the keys of a manifest. GLADOS takes workers and keepLogs, and acts on neither.
var topKeys = []string{
	"name", "description", "tags", "hyperparameters", "trialResult", "trialResultLineNumber", "trialExtraFile",
	"scatter", "scatterIndVar", "scatterDepVar", "dumbTextArea", "timeout", "sendEmail", "experimentExecutable",
	"configFileFormat", "workers", "keepLogs",
}

// Read parses the file in r. Its error names the file, and lists the faults under that.
func Read(file string, r io.Reader) (*Experiment, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	m, faults := parse(data)
	if faults != nil {
		return nil, fmt.Errorf("%s is not a valid %s:\n%w", file, cmp.Or(m.Kind, Manifest+" or "+SweepFile), faults)
	}
	return m, nil
}

// Parse reads a file of either kind, which it tells by the content. Its error is a Faults.
func Parse(data []byte) (*Experiment, error) {
	m, faults := parse(data)
	if faults != nil {
		return nil, faults
	}
	m.timeoutGiven = m.Timeout != defaultTimeout*time.Second || bytes.HasSuffix(data, []byte(ownTimeoutMark))
	return m, nil
}

// parse also gives, beside any faults, as much as it has read.
func parse(data []byte) (*Experiment, Faults) {
	m, r := &Experiment{}, &report{}
	root := r.load(data)
	if root == nil {
		return m, r.faults
	}
	switch top, ok := r.mapping(root, "the file"); {
	case ok && isSweepFile(top):
		m.readSweepFile(top)
	case ok:
		m.readManifest(top)
	}
	if r.failures > 0 {
		return m, r.faults.sorted()
	}
	m.Warnings, m.stock, m.private = r.warnings.sorted(), r.stock, m.layout.privateColumns()
	return m, nil
}

func (m *Experiment) readManifest(top mapping) {
	m.Kind, m.Search.Method, m.GPUs = Manifest, Grid, SharedGPUs
	m.readLabels(top)
	m.readFiles(top)
	m.readOptions(top)
	before := top.failures
	m.readSweep(top)
	if top.failures == before {
		m.compile(top.report)
	}
	top.warnUnknown(topKeys)
}

func (m *Experiment) readLabels(top mapping) {
	m.Name, m.Description = top.text("name"), top.text("description")
	if _, present := top.entries["name"]; !present {
		m.Name = Untitled
	} else if strings.TrimSpace(m.Name) == "" {
		top.wrong("name", "must not be empty")
	}
	tags, _ := top.list("tags")
	for _, tag := range tags {
		if tag.Kind != yaml.ScalarNode || isNull(tag) {
			top.fault(tag.Line, "each tag must be text")
		}
		m.Tags = append(m.Tags, tag.Value)
	}
}

func (m *Experiment) readFiles(top mapping) {
	m.TrialResult, m.TrialExtraFile = top.path("trialResult"), top.path("trialExtraFile")
	m.Executable = top.path("experimentExecutable")
	if m.TrialResult == "" {
		top.wrong("trialResult", "must name the CSV file that the program writes")
	}
	const key = "trialResultLineNumber"
	if m.ResultLine = top.integer(key, -1, -1); m.ResultLine != 0 {
		return
	}
	if top.value(top.get(key)).kind == kindString {
		top.warn(key, "is a quoted 0, which picks the header line; write 1 for the first row")
	} else {
		m.ResultLine = 1
	}
}

func (m *Experiment) readOptions(top mapping) {
	m.readTimeout(top)
	m.sendEmail = top.flag("sendEmail")
	top.integer("workers", 1, 1)
	m.Scatter = top.flag("scatter")
	m.ScatterX, m.ScatterY = top.axis("scatterIndVar", m.Scatter), top.axis("scatterDepVar", m.Scatter)
}

func (m *Experiment) readSweep(top mapping) {
	switch m.Format = Format(top.text("configFileFormat")); m.Format {
	case "":
		m.Format = INI
	case INI, YAML:
	default:
		top.wrong("configFileFormat", "must be ini or yaml")
	}
	m.template, m.templateLine = top.text("dumbTextArea"), top.lineOf("dumbTextArea")
	if top.require("hyperparameters", "[]") {
		nodes, _ := top.list("hyperparameters")
		m.params = top.params(nodes)
	}
	for i, p := range m.params {
		if p.isBareBool() && m.Format == INI {
			m.params[i].becomeList(p.choices(), "-1") // the same config, in a form that GLADOS takes
		}
	}
}

// path reads an optional file name, which must stay inside the folder that it is relative to.
func (m mapping) path(key string) string {
	name := m.text(key)
	if name == "" {
		return ""
	}
	return m.localPath(key, name)
}

func (m mapping) localPath(key, name string) string {
	clean := path.Clean(name)
	if !filepath.IsLocal(name) || clean == "." || strings.HasPrefix(name, "~/") && m.python || strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl) {
		m.wrong(key, "must be a relative path, with / between folders, that stays inside its folder")
	}
	return clean
}

// axis reads a column of the scatter plot. GLADOS refuses one that is set while scatter is off.
func (m mapping) axis(key string, scatter bool) string {
	column := m.text(key)
	switch {
	case scatter && column == "":
		m.wrong(key, "must name a column, since scatter is true")
	case !scatter && column != "":
		m.warn(key, "is ignored, since scatter is false")
		return ""
	}
	return column
}
