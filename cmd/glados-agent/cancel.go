package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/visible"
)

func newCancelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a run, and keep its finished trials",
		Long:    "Cancel ends a run for good, and keeps its finished trials.\n" + idHelp,
		Example: "  glados-agent cancel last",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withExperiment(args[0], func(b broker, e sweeps.Experiment) error {
				if e.Status.Ended() {
					return fmt.Errorf("%s (%s) has ended already", e.Name, e.ID)
				}
				if err := b.sweeps.Experiments.Cancel(a.ctx, e.ID); err != nil {
					return err
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "Cancelled %s (%s). Its finished trials are kept.\n", visible.Text(e.Name), e.ID)
				return err
			})
		},
	}
}
