package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"glados-agent/facade/gateway"
	"glados-agent/internal/confine"
	"glados-agent/keys"
)

func newMCPCommand(a *app) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the tools to an agent's host, over stdio",
		Long: `Serve the tools to an agent's host, over stdio. The host starts this command; "connect" sets that up.

It passes each call to the console, and never opens the vault. With no console it still
lists the tools, answers console_not_running, and reconnects by itself.`,
		Example: "  glados-agent mcp\n  glados-agent mcp --agent claude",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				fmt.Fprintln(cmd.ErrOrStderr(), `Waiting for MCP messages. To have an agent's host send them, run "glados-agent connect CLIENT".`)
			}
			return gateway.RunStdio(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), gateway.Options{
				Socket: a.home.Socket(), Agent: agent, KeyFile: a.home.AgentKey(agent), Info: serverInfo(),
			})
		},
	}
	cmd.Flags().StringVar(&agent, "agent", cmp.Or(os.Getenv(confine.AgentEnvVar), keys.DefaultAgent), "the agent's `name`; its key is used if pair has made one")
	return cmd
}
