package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"

	"github.com/spf13/cobra"

	"glados-agent/facade/gateway"
	"glados-agent/internal/confine"
	"glados-agent/internal/visible"
	"glados-agent/keys"
)

func newConfineCommand(a *app) *cobra.Command {
	var agent string
	var o confine.Options
	var ports []uint
	cmd := &cobra.Command{
		Use:   "confine [flags] -- COMMAND [ARG...]",
		Short: "Run an agent's host in a sandbox, already connected",
		Long: "Runs a command where it has only the system, its own install, the current folder, a proxy to\n" +
			"other machines and a private home, in which the gateway is already connected. The private home\n" +
			"lasts, so you sign in to the host once. It needs Linux or WSL 2, and bubblewrap.",
		Example: "  glados-agent confine -- claude\n" +
			"  glados-agent confine --agent codex --env OPENAI_API_KEY --allow ~/notes -- codex\n" +
			"  glados-agent confine --port 11434 -- opencode",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return hint(errors.New("no command to confine"), `name one, as in "glados-agent confine -- claude"`)
			}
			if err := a.checkHome(); err != nil {
				return err
			}
			if o.Gateway, err = a.gatewayFor(agent); err != nil {
				return err
			}
			if o.Code, err = a.runtimePaths(searchPaths()); err != nil {
				return err
			}
			for _, port := range ports {
				if port > math.MaxUint16 {
					return fmt.Errorf("--port %d: the highest port is %d", port, math.MaxUint16)
				}
				o.Ports = append(o.Ports, uint16(port))
			}
			o.Command = args
			o.Proxy = func(l *net.UnixListener) { gateway.ProxyAs(agent, l, a.home.Socket()) }
			o.Remark = func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), visible.Text(line)) }
			code, err := confine.Run(o)
			if unavailable, ok := errors.AsType[*confine.Unavailable](err); ok {
				return hint(err, unavailable.Remedy+"\n"+confine.Unconfined)
			}
			return exitAs(code, err)
		},
	}
	cmd.Flags().SetInterspersed(false) // what follows the command is the command's
	cmd.Flags().StringVar(&agent, "agent", keys.DefaultAgent, "the agent's `name`, the only one under which the sandbox can call")
	cmd.Flags().StringArrayVar(&o.Allow, "allow", nil, "also let the agent read and write this `path` (repeatable)")
	cmd.Flags().StringArrayVar(&o.Env, "env", nil, "pass in the variable of this `name` (repeatable)")
	cmd.Flags().UintSliceVar(&ports, "port", nil, "let the agent reach this machine's server at this `port`, such as a local model's (repeatable)")
	cmd.Flags().Lookup("port").DefValue = ""
	return cmd
}

func newConfinedCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use:    confine.InsideCommand,
		Short:  "The first process in confine's sandbox",
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return exitAs(confine.Inside(gateway.ListenUnix)) },
	}
	cmd.AddCommand(&cobra.Command{
		Use:    confine.ProbeCommand,
		Short:  "Test the sandbox from the inside",
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return confine.InsideProbe() },
	}, &cobra.Command{
		Use:    confine.TunnelCommand + " HOST PORT",
		Short:  "Connect through the sandbox's proxy",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE:   func(cmd *cobra.Command, args []string) error { return confine.Tunnel(cmd.Context(), args[0], args[1]) },
	})
	return cmd
}

// exitAs ends this process with the exit code of a command that it ran.
func exitAs(code int, err error) error {
	if err == nil && code != 0 {
		os.Exit(code)
	}
	return err
}
