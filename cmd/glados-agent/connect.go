package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"glados-agent/internal/hosts"
	"glados-agent/internal/visible"
	"glados-agent/keys"
)

func newConnectCommand(a *app) *cobra.Command {
	var agent string
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "connect CLIENT",
		Short: "Add the gateway to an agent's host program",
		Long: "Adds the gateway to a client's config, with no secret in it, and leaves the rest as it is.\n" +
			"Run it again after moving this program or the home.\n\nClients: " + strings.Join(hosts.Names(), ", "),
		Example:   "  glados-agent connect claude\n  glados-agent connect codex --agent codex\n  glados-agent connect cursor --print",
		ValidArgs: hosts.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one client: %s", strings.Join(hosts.Names(), ", "))
			}
			client, err := hosts.Find(args[0])
			if err != nil {
				return err
			}
			gateway, err := a.gatewayFor(agent)
			if err = errors.Join(err, a.checkHome()); err != nil {
				return err
			}
			if !printOnly {
				return connectClient(cmd, client, gateway)
			}
			text, err := client.Instructions(gateway)
			fmt.Fprint(cmd.OutOrStdout(), visible.Lines(text))
			return err
		},
	}
	cmd.Flags().StringVar(&agent, "agent", keys.DefaultAgent, "the agent's `name` in the console and the log")
	cmd.Flags().BoolVar(&printOnly, "print", false, "show how to connect by hand, and change nothing")
	return cmd
}

// gatewayFor says how a host starts this program as the named agent's gateway.
func (a *app) gatewayFor(agent string) (hosts.Gateway, error) {
	if err := keys.CheckAgentName(agent); err != nil {
		return hosts.Gateway{}, err
	}
	binary, err := os.Executable()
	return hosts.Gateway{Binary: binary, Home: a.home, Agent: agent}, err
}

func connectClient(cmd *cobra.Command, client hosts.Client, gateway hosts.Gateway) error {
	config, err := client.Config()
	if err != nil {
		return err
	}
	installed := client.Installed()
	outcome, err := client.Connect(cmd.Context(), gateway)
	if err != nil {
		return hint(err, fmt.Sprintf(`fix that and try again, or see "glados-agent connect %s --print"`, client.Name))
	}
	say := func(format string, args ...any) {
		fmt.Fprintln(cmd.ErrOrStderr(), visible.Text(fmt.Sprintf(format, args...)))
	}
	if outcome.AddFailure != nil {
		say("note: %v, so its config was edited instead", outcome.AddFailure)
	}
	switch {
	case !outcome.Changed:
		say("%s is already connected as %q, in %s.", client.Title, gateway.Agent, config)
	case outcome.Updated:
		say("Updated %s. Restart %s to connect it as %q.", config, client.Title, gateway.Agent)
	default:
		say("Connected %s as %q, in %s. Restart it if it is running.", client.Title, gateway.Agent, config)
	}
	if !installed {
		say("note: %s does not seem to be installed yet", client.Title)
	}
	return nil
}
