package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/visible"
)

func newExportCommand(a *app) *cobra.Command {
	var trial int64
	cmd := &cobra.Command{
		Use:   "export ID DIR",
		Short: "Write an experiment's results, logs, files and code to a folder",
		Long: "Export writes the results, the log, the code that ran, and for each finished trial its output, its kept\n" +
			"files and a script that runs it again. DIR must be new or empty. It releases nothing.\n" + idHelp,
		Example: "  glados-agent export last ./out\n  glados-agent export 3fa2 ./winner --trial 17",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || args[1] == "" {
				return hint(errors.New("export takes an ID and a DIR"), "for example, glados-agent export last ./out")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			var only *int64
			if cmd.Flags().Changed("trial") {
				only = &trial
			}
			return a.withExperiment(args[0], func(b broker, e sweeps.Experiment) error {
				notes, err := b.sweeps.Experiments.Export(a.ctx, e.ID, a.path(args[1]), only)
				if err != nil {
					return err
				}
				if only == nil {
					noteUnfinished(cmd.ErrOrStderr(), e)
				}
				for _, note := range notes {
					fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Exported %s (%s) to %s\n", visible.Text(e.Name), e.ID, visible.Text(args[1]))
				return err
			})
		},
	}
	cmd.Flags().Int64Var(&trial, "trial", 0, "take only the trial with this `number`")
	return cmd
}
