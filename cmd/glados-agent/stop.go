package main

import (
	"fmt"

	"glados-agent/internal/home"

	"github.com/spf13/cobra"
)

// stopArgs is the one command line that a broker takes from any version.
var stopArgs = []string{"stop"}

const stoppedText = "The broker has stopped. Unfinished runs go on at its next start."

func newStopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "stop",
		Short:   "Stop the broker; its runs go on at its next start",
		Example: "  glados-agent stop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.session != nil {
				a.service.stop()
				return nil
			}
			a.args = stopArgs
			outcome := stoppedText
			err := a.relay(a.unlock, func(lock *home.Lock) error {
				outcome = "No broker runs."
				return lock.Close()
			})
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), outcome)
			}
			return err
		},
	}
}
