package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/visible"
)

const idHelp = "ID is an experiment's id, the start of one, a name (the newest that has it), or last."

type resultsOptions struct {
	asJSON bool
	best   int
	metric string
	goal   experiment.Goal
}

func newResultsCommand(a *app) *cobra.Command {
	var o resultsOptions
	cmd := &cobra.Command{
		Use:     "results ID",
		Short:   "Print an experiment's results so far, as CSV",
		Long:    "Results prints a row for each finished trial, also while the run goes on. It releases nothing.\n" + idHelp,
		Example: "  glados-agent results last\n  glados-agent results 3fa2 --best 5 --json",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("best") && o.best < 1:
				return errors.New("--best must be at least 1")
			case o.best == 0 && (o.metric != "" || o.goal != ""):
				return errors.New("--metric and --goal go with --best")
			}
			return a.withExperiment(args[0], func(b broker, e sweeps.Experiment) error {
				table, err := b.sweeps.Experiments.Results(a.ctx, e.ID)
				if err == nil && o.best > 0 {
					table, err = o.keepBest(table, e.Submission.Search)
				}
				if err != nil {
					return err
				}
				noteUnfinished(cmd.ErrOrStderr(), e)
				if o.asJSON {
					return printRowsJSON(cmd.OutOrStdout(), table)
				}
				return printCSV(cmd.OutOrStdout(), table, a.session.IsTerminal.Stdout)
			})
		},
	}
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print an array, with an object for each trial")
	cmd.Flags().IntVar(&o.best, "best", 0, "print only this `number` of trials, the best first")
	addMetricFlags(cmd, &o.metric, &o.goal)
	return cmd
}

// withExperiment is asOperator for a command that names an experiment.
func (a *app) withExperiment(ref string, do func(broker, sweeps.Experiment) error) error {
	return a.asOperator(a.unlock, func(b broker) error {
		e, err := b.sweeps.Experiments.Find(a.ctx, ref)
		if err != nil {
			return err
		}
		return do(b, e)
	})
}

func noteUnfinished(stderr io.Writer, e sweeps.Experiment) {
	if e.Status == glados.Running {
		fmt.Fprintf(stderr, "note: %s has not ended, so these are its trials so far\n", visible.Text(e.Name))
	}
}

func (o resultsOptions) keepBest(table []byte, search sweeps.Search) ([]byte, error) {
	if o.metric != "" && o.metric != search.Metric {
		search.Metric, search.Goal = o.metric, ""
	}
	if o.goal != "" {
		search.Goal = o.goal
	}
	if search.Metric == "" || search.Goal != experiment.Minimize && search.Goal != experiment.Maximize {
		return nil, hint(errors.New("--best needs a metric and its goal"), "add --metric NAME, and --goal minimize or --goal maximize")
	}
	header, rows, err := readTable(table)
	if err == nil {
		rows, err = search.Best(header, rows, o.best)
	}
	if err != nil {
		return nil, err
	}
	var best bytes.Buffer
	err = csv.NewWriter(&best).WriteAll(append([][]string{header}, rows...))
	return best.Bytes(), err
}

func readTable(table []byte) (header []string, rows [][]string, err error) {
	err = view.EachRecord(io.NewSectionReader(bytes.NewReader(table), 0, int64(len(table))), func(cells []string) error {
		if header == nil {
			header = slices.Clone(cells)
		} else {
			rows = append(rows, slices.Clone(cells))
		}
		return nil
	})
	return header, rows, err
}

func printRowsJSON(stdout io.Writer, table []byte) error {
	header, rows, err := readTable(table)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for i, name := range header {
		for n := 1; taken[header[i]]; n++ {
			header[i] = fmt.Sprint(name, ".", n)
		}
		taken[header[i]] = true
	}
	objects := make([]jsontext.Value, len(rows))
	for i, row := range rows {
		n := min(len(header), len(row))
		objects[i] = trialObject(header[:n], row[:n])
	}
	return printVisibleJSON(stdout, objects)
}

// printCSV keeps a cell from being obeyed: by the terminal, or else by the spreadsheet that opens the file.
func printCSV(stdout io.Writer, table []byte, toTerminal bool) error {
	if !toTerminal {
		return view.CopyForSpreadsheet(stdout, bytes.NewReader(table))
	}
	_, err := io.WriteString(stdout, visible.Lines(string(bytes.ReplaceAll(table, []byte("\r\n"), []byte("\n")))))
	return err
}
