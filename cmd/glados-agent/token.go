package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"glados-agent/keys"
)

func newTokenCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "token NAME",
		Short: "Print, once, a new bearer secret for an agent that uses HTTP",
		Long: `Prints a new bearer secret for the named agent, in place of any earlier one.
The agent sends it to /mcp as "Authorization: Bearer SECRET". Only its hash is kept.`,
		Example: "  export GLADOS_TOKEN=$(glados-agent token notebook)",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := keys.CheckAgentName(args[0]); err != nil {
				return err
			}
			return a.asOperator(a.unlockOrCreate, func(b broker) error {
				secret, err := b.gate.Agents.IssueBearer(args[0])
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), secret.Reveal())
				}
				return err
			})
		},
	}
}
