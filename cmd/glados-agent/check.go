package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/experiment"
	"glados-agent/internal/visible"
)

type checkOptions struct{ json, glados bool }

func newCheckCommand(*app) *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check PATH",
		Short: "Validate an experiment, a sweep file or a manifest, offline",
		Long: "Check reads an experiment as staging would: a folder with a sweep.yaml or manifest.yml, or a program\n" +
			"or zip with one beside it. Given such a file, under any name, it checks that file alone. It runs nothing.",
		Example: "  glados-agent check ./experiment\n  glados-agent check --glados --json manifest.yml",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print the trial count and every trial as JSON")
	cmd.Flags().BoolVar(&o.glados, "glados", false, "also refuse what a GLADOS server's runner gets wrong")
	return cmd
}

func (o checkOptions) run(ctx context.Context, path string, stdout, stderr io.Writer) error {
	source, err := inspectOrReadManifest(path)
	if err != nil {
		return err
	}
	m := source.Manifest
	printManifestWarnings(stderr, m)
	if m.Count() > experiment.MaxTrials {
		return hint(fmt.Errorf("the sweep has %s, and the limit is %d", describeTrials(m), experiment.MaxTrials),
			"narrow the ranges, widen the steps, or give parameters a default")
	}
	if o.glados {
		if err := m.CheckGLADOS(); m.Kind == experiment.SweepFile {
			return hint(err, `"glados-agent init --glados PROGRAM" writes one`)
		} else if err != nil {
			return fmt.Errorf("a GLADOS server would get %s wrong, though the embedded engine runs it:\n%w", source.ManifestPath, err)
		}
		for _, note := range source.Notes {
			fmt.Fprintln(stderr, "note:", visible.Text(note))
		}
	}
	if o.json {
		return printTrialsJSON(ctx, stdout, m)
	}
	printSource(stdout, source)
	return nil
}

// inspectOrReadManifest returns a source without files for a manifest or sweep file alone.
func inspectOrReadManifest(path string) (*bundle.Source, error) {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return inspectSource(path)
	}
	source, err := readAlone(path)
	if err != nil && !bundle.IsDescription(path) && info.Mode().IsRegular() {
		return inspectSource(path) // a program or a zip
	}
	return source, err
}

func readAlone(path string) (*bundle.Source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := experiment.Read(path, f)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(path), m.Executable)); err != nil && m.Kind == experiment.SweepFile && m.NeedsProgram() {
		m.Warnings = append(m.Warnings, experiment.Fault{Message: "the program " + m.Executable + " is not beside this file, where staging looks for it"})
	}
	return &bundle.Source{ManifestPath: path, Manifest: m}, nil
}

func inspectSource(path string) (*bundle.Source, error) {
	source, err := bundle.Inspect(path)
	if errors.Is(err, bundle.ErrNoManifest) {
		err = hint(err, `run "glados-agent init PROGRAM" to write one`)
	}
	return source, err
}

func printManifestWarnings(w io.Writer, m *experiment.Experiment) {
	for _, warning := range m.Warnings {
		fmt.Fprintln(w, "warning:", visible.Text(warning.String()))
	}
}

func describeTrials(m *experiment.Experiment) string {
	switch n := m.Count(); n {
	case 1:
		return "1 trial"
	case math.MaxInt64:
		return fmt.Sprintf("more than %d trials", n)
	default:
		return fmt.Sprintf("%d trials", n)
	}
}

func describeRow(line int) string {
	switch line {
	case metrics.LastRow:
		return "its last row"
	case metrics.FirstLine:
		return "its header"
	}
	return fmt.Sprint("its row ", line)
}

func printSource(w io.Writer, s *bundle.Source) {
	line := func(label, text string) { fmt.Fprintf(w, "  %-10s %s\n", label, visible.Text(text)) }
	m := s.Manifest
	fmt.Fprintf(w, "%s: %s\n", visible.Text(s.Name()), describeTrials(m))
	if m.Executable != "" && (len(s.Files) > 0 || m.Kind == experiment.SweepFile) {
		line("program", m.Executable)
	}
	if len(s.Files) > 0 {
		line("files", english.Plural(len(s.Files), "file", "")+", "+humanize.IBytes(uint64(s.Size)))
	}
	for _, entry := range s.LeftOut {
		line("left out", entry)
	}
	for _, place := range s.InPlace {
		line("in place", place.Path+"/ ("+place.Folder+")")
	}
	if m.Kind == experiment.SweepFile {
		line("method", sweeps.DescribeSearch(m.Search))
	} else {
		line("result", m.TrialResult+", "+describeRow(m.ResultLine))
	}
	for _, g := range s.Asks() {
		line("asks for", g.String())
	}
	for _, o := range m.Offers() {
		values := strings.Join(o.Values, ", ")
		if o.Values == nil {
			values = o.Min + " to " + o.Max
		}
		if o.Step != "" {
			values += " by " + o.Step
		}
		if o.Default != "" {
			values += "; default " + o.Default
		}
		line("agent sees", o.Name+": "+values)
	}
}

// printTrialsJSON streams the trials, each with its keys in the order of its config.
func printTrialsJSON(ctx context.Context, stdout io.Writer, m *experiment.Experiment) error {
	w := bufio.NewWriter(stdout)
	fmt.Fprintf(w, `{"trial_count": %d, "trials": [`, m.Count())
	names, separator := m.Names(), ""
	var line bytes.Buffer
	listed := m.Count()
	if m.Search.Method != experiment.Grid {
		listed = 0 // a search chooses them as it runs
	}
	for i := range listed {
		line.Reset()
		if err := cmp.Or(ctx.Err(), printVisibleJSON(&line, trialObject(names, m.Trial(i).Values()))); err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "%s\n  %s", separator, bytes.TrimSpace(line.Bytes())); err != nil {
			return err
		}
		separator = ","
	}
	fmt.Fprintln(w, "\n]}")
	return w.Flush()
}

// trialObject is built by hand, since a map would lose the order.
func trialObject(names, values []string) jsontext.Value {
	object := []byte{'{'}
	for i, name := range names {
		if i > 0 {
			object = append(object, ',')
		}
		object, _ = jsontext.AppendQuote(object, name) // YAML text is valid UTF-8
		object, _ = jsontext.AppendQuote(append(object, ':'), values[i])
	}
	return append(object, '}')
}
