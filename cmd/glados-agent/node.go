package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/gateway"
	"glados-agent/facade/nodes"
	"glados-agent/internal/home"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/visible"
)

func newNodeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Let agents work on other machines that run glados-agent",
		Long: `A node is another machine with its own glados-agent, reached with your own ssh. Agents name it
with the argument node. It decides every call itself, and holds and releases its own results.`,
		Example: "  glados-agent node add lab me@lab.example.edu",
	}
	cmd.AddCommand(newNodeAddCommand(a), newNodeListCommand(a), &cobra.Command{
		Use: "rm NAME", Short: "Forget a node, and end its link; what runs there goes on", Args: oneArgument,
		Example: "  glados-agent node rm lab",
		RunE: func(_ *cobra.Command, args []string) error {
			return a.asOperator(a.unlock, func(b broker) error { return b.nodes.Remove(args[0]) })
		},
	}, &cobra.Command{
		Use: "serve", Short: "A node's end of the link, which another machine starts over ssh", Hidden: true, Args: cobra.NoArgs,
		Example: "  glados-agent node serve",
		RunE: func(cmd *cobra.Command, _ []string) error {
			bridge := gateway.Bridge{Socket: a.home.Socket(), Propose: a.proposeMachine}
			return bridge.Serve(cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return cmd
}

func (a *app) proposeMachine(name string, key []byte) error {
	if err := a.checkHome(); err != nil {
		return err
	}
	if len(key) != ed25519.PublicKeySize {
		return errors.New("not an ed25519 key")
	}
	return inbox.Put(a.home, inbox.Proposal{Pair: &inbox.Pair{Name: name, Key: key}})
}

func newNodeAddCommand(a *app) *cobra.Command {
	var n nodes.Node
	cmd := &cobra.Command{
		Use:   "add NAME DESTINATION",
		Short: "Sign in to a node, and ask it to pair with this machine",
		Long: `Signs in with ssh and your ssh config, and shows the code to type in the node's console.
The broker keeps the link, in the background. Run it again to sign in or pair anew.`,
		Example: "  glados-agent node add lab me@lab.example.edu",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return hint(fmt.Errorf("add takes a NAME and a DESTINATION, and got %d", len(args)), "for example,"+cmd.Example[1:])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			n.Name, n.Destination = args[0], args[1]
			if err := n.Check(); err != nil {
				return err
			}
			if a.session == nil {
				return a.relay(a.unlockOrCreate, func(lock *home.Lock) error { return a.startBroker(lock, false) })
			}
			if !a.service.agents.areOpen() {
				defer a.service.leave()
			}
			return a.asOperator(a.unlock, func(b broker) error { return a.addNode(cmd, b, n) })
		},
	}
	f := cmd.Flags()
	f.StringVar(&n.As, "as", nodes.HostName(), "this machine's `name` on the node")
	f.StringVar(&n.Program, "program", "", "the `path` of glados-agent on the node, if it is in no usual place")
	f.StringVar(&n.Home, "node-home", "", "the node's home `folder`, if it is not the default")
	return cmd
}

func (a *app) addNode(cmd *cobra.Command, b broker, n nodes.Node) error {
	if err := a.setToWork(); err != nil {
		return err
	}
	for _, old := range b.nodes.List() {
		if old.Name == n.Name && old.Destination == n.Destination && !slices.ContainsFunc([]string{"as", "program", "node-home"}, cmd.Flags().Changed) {
			n = old.Node
		}
	}
	s, err := guardedNodes{b.nodes, a}.Add(a.ctx, n, a.environ(), terminalOperator{a, n.Name, cmd.ErrOrStderr()})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Node     %s\nMachine  %s\nKey      %s\n", s.Name, s.As, s.Fingerprint)
	if s.State == nodes.Connected {
		fmt.Fprintln(cmd.ErrOrStderr(), "It is connected, and this machine is paired there.")
		return nil
	}
	fmt.Fprintf(out, "Code     %s\n", s.Code)
	if s.State == nodes.NotRunning || s.State == nodes.NotAnswering {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the broker on %s is %s: %s\n", s.Name, s.State, s.Detail)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Open the pairing in the console on %s, and type the code there.\nIn the console here, enter on the node's row takes you to it.\n", s.Name)
	return nil
}

// guardedNodes signs in only with a PATH that no confined agent can change, since the broker will go on running ssh from it.
type guardedNodes struct {
	*nodes.Module
	app *app
}

func (g guardedNodes) Add(ctx context.Context, n nodes.Node, env []string, o nodes.Operator) (nodes.Status, error) {
	if err := g.app.protectSessionPATH(); err != nil {
		return nodes.Status{}, err
	}
	return g.Module.Add(ctx, n, env, o)
}

// terminalOperator takes ssh's prompts to the terminal of a command.
type terminalOperator struct {
	app    *app
	node   string
	stderr io.Writer
}

func (o terminalOperator) Tell(text string) { fmt.Fprintln(o.stderr, visible.Lines(text)) }

func (o terminalOperator) Ask(_ context.Context, prompt string, hidden bool) (string, error) {
	answer, err := o.app.ask(relay.Question{Title: "ssh to " + o.node + " asks", Description: prompt, Hidden: hidden})
	if err != nil {
		return "", fmt.Errorf("ssh asks %q: %w", prompt, err)
	}
	return answer, nil
}

// nodeStatus is a node in the JSON of node list and status, which is public.
type nodeStatus struct {
	Name        string      `json:"name"`
	Destination string      `json:"destination"`
	State       nodes.State `json:"state"`
	Waiting     int         `json:"waiting"`
	Detail      string      `json:"detail,omitzero"`
}

func nodeStatuses(m *nodes.Module) (all []nodeStatus) {
	for _, s := range m.List() {
		all = append(all, nodeStatus{s.Name, s.Destination, s.State, s.Waiting, s.Detail})
	}
	return all
}

func (s nodeStatus) summary() string {
	switch {
	case s.State == nodes.Connected:
		return fmt.Sprintf("%s, %d waiting", s.State, s.Waiting)
	case s.Detail == "":
		return string(s.State)
	}
	return fmt.Sprintf("%s: %s", s.State, s.Detail)
}

func newNodeListCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "Show each node's state, and how many items wait there", Args: cobra.NoArgs,
		Example: "  glados-agent node list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.asOperator(a.unlock, func(b broker) error {
				if asJSON {
					return printVisibleJSON(cmd.OutOrStdout(), nodeStatuses(b.nodes))
				}
				table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
				for _, s := range nodeStatuses(b.nodes) {
					fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Destination, visible.Text(s.summary()))
				}
				return table.Flush()
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON list")
	return cmd
}
