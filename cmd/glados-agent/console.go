package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"glados-agent/facade/gateway"
	"glados-agent/facade/policy"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine"
	"glados-agent/internal/visible"
	"glados-agent/tui"
)

// consoleOptions are the root command's flags.
type consoleOptions struct {
	stage           []string
	access          bundle.Access
	policyFile      string
	listen          string
	local, headless bool
}

func newConsoleCommand(a *app) *cobra.Command {
	var o consoleOptions
	cmd := &cobra.Command{
		Use:   "glados-agent",
		Short: "Let an AI agent run GLADOS experiments without your credential, code or results",
		Long: `Unlocks the vault (the first run creates it), serves agents over MCP, and opens
the console, where you decide what each agent gets to see.`,
		Example: `  glados-agent demo                      # try it, with a scripted agent
  glados-agent --stage ./my-experiment   # in one pane
  glados-agent confine -- claude         # in the other, from a folder of its own`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runConsole(cmd.Context(), o, cmd.ErrOrStderr()) },
	}
	f := cmd.Flags()
	f.StringArrayVar(&o.stage, "stage", nil, "stage the experiment at this `path` at once (repeatable)")
	f.BoolVar(&o.access.Network, "network", false, "let the trials of --stage use the network")
	f.StringArrayVar(&o.access.Data, "data", nil, "let the trials of --stage read this `folder` (repeatable)")
	f.StringVar(&o.policyFile, "policy", "", "load and store the policy in this `file`")
	f.StringVar(&o.listen, "listen", "127.0.0.1:7717", "the loopback `address` for agents that use HTTP")
	f.BoolVar(&o.local, "local", false, "use the embedded engine even while logged in")
	f.BoolVar(&o.headless, "headless", false, "open no console: artifacts stay held until a later run has one")
	return cmd
}

func needTerminal(next string) error {
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		return nil
	}
	return hint(errors.New("the console needs a terminal"), next)
}

// check finds what is wrong with the options before anything is asked or changed, and returns the policy to load, if any.
func (o consoleOptions) check(newHome bool) (*policy.Policy, error) {
	if err := gateway.CheckListen(o.listen); err != nil {
		return nil, err
	}
	if o.stage == nil && (o.access.Network || o.access.Data != nil) {
		return nil, errors.New("--network and --data go with --stage")
	}
	if _, err := o.access.Resolve(); err != nil {
		return nil, err
	}
	for _, path := range o.stage {
		source, err := inspectSource(path)
		if err == nil && (newHome || o.local) {
			err = engine.CheckRuntime(source.Manifest.Executable)
		}
		if err != nil {
			return nil, fmt.Errorf("staging %s: %w", path, err)
		}
	}
	if !o.headless {
		if err := needTerminal("run it in one, or pass --headless and --passphrase-file FILE"); err != nil {
			return nil, err
		}
	}
	if o.policyFile == "" {
		return nil, nil
	}
	return readPolicy(o.policyFile)
}

func readPolicy(path string) (*policy.Policy, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	defer f.Close()
	p, err := policy.Read(f)
	if err != nil {
		return nil, fmt.Errorf("the policy %s is not valid:\n%w", path, err)
	}
	return &p, nil
}

func (a *app) runConsole(ctx context.Context, o consoleOptions, stderr io.Writer) error {
	_, err := os.Stat(a.home.Vault())
	rules, err := o.check(err != nil)
	if err != nil {
		return err
	}
	return a.withBroker("use its console, quit it, or choose another --home", a.unlockOrCreate, o.local, func(b broker) error {
		return a.serve(b, o, rules, func(view tui.Options) error {
			if !o.headless {
				return tui.Run(ctx, b.forConsole(), view)
			}
			announce(stderr, b, view)
			<-ctx.Done()
			return nil
		})
	})
}

// serve applies the options, and serves agents for as long as attend runs.
func (a *app) serve(b broker, o consoleOptions, rules *policy.Policy, attend func(tui.Options) error) error {
	if err := a.protectFromAgents(o.policyFile); err != nil {
		return err
	}
	notices, err := o.apply(b, rules)
	if err != nil {
		return err
	}
	if err := b.gate.Start(); err != nil {
		return err
	}
	socket, err := gateway.ServeSocket(a.home.Socket(), b.gate.Calls)
	if err != nil {
		return err
	}
	defer socket.Close()
	view := tui.Options{Home: a.home, Notices: notices}
	if http, err := gateway.ServeHTTP(o.listen, serverInfo(), b.gate.Calls); err != nil {
		view.Notices = append(view.Notices, fmt.Sprintf("HTTP is off, stdio works: %v; choose another --listen", err))
	} else {
		defer http.Close()
		view.HTTP = fmt.Sprintf("http://%s/mcp", http.Addr())
	}
	time.AfterFunc(time.Second, debug.FreeOSMemory) // what opening a large home took
	return attend(view)
}

// apply loads the policy and stages the bundles, and returns what the operator should be told.
func (o consoleOptions) apply(b broker, rules *policy.Policy) (notices []string, err error) {
	if b.gate.Status().Damage != nil {
		if rules != nil || o.stage != nil {
			notices = append(notices, "--policy and --stage were not applied: the state needs repair first")
		}
		return notices, nil
	}
	if rules != nil {
		if err := b.gate.Rules.SetPolicy(*rules); err != nil {
			return nil, fmt.Errorf("loading the policy: %w", err)
		}
	}
	for _, path := range o.stage {
		staged, warnings, err := b.sweeps.Bundles.Stage(path, o.access)
		if err != nil {
			return nil, fmt.Errorf("staging %s: %w", path, err)
		}
		for _, w := range warnings {
			notices = append(notices, staged.Name+": "+w.Long)
		}
	}
	return notices, nil
}

// announce is all that a headless run prints.
func announce(stderr io.Writer, b broker, view tui.Options) {
	status, backend := b.gate.Status(), b.sweeps.Logins.Status()
	for _, fault := range []error{status.Tampered, status.Audit} {
		if fault != nil {
			view.Notices = append(view.Notices, "audit log: "+fault.Error())
		}
	}
	if status.Damage != nil {
		view.Notices = append(view.Notices, status.Damage.Error()+"; "+repairHint)
	}
	if !backend.Remote && !backend.Sandbox.Landlock {
		view.Notices = append(view.Notices, backend.Sandbox.String())
	}
	for _, notice := range view.Notices {
		fmt.Fprintln(stderr, "warning:", visible.Text(notice))
	}
	where := "stdio"
	if view.HTTP != "" {
		where += " and " + view.HTTP
	}
	fmt.Fprintf(stderr, "ready: serving agents on %s\n", where)
}
