package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"glados-agent/facade/gateway"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/home"
	"glados-agent/internal/visible"
	"glados-agent/tui"
)

const defaultListen = "127.0.0.1:7717"

// consoleOptions are the root command's flags.
type consoleOptions struct {
	stage           []string
	access          bundle.Access
	policyFile      string
	listen          string
	local, headless bool

	listenGiven bool
	rules       *policy.Policy // from policyFile
}

func newConsoleCommand(a *app) *cobra.Command {
	var o consoleOptions
	cmd := &cobra.Command{
		Use:   "glados-agent",
		Short: "Let an AI agent run GLADOS experiments without your credential, code or results",
		Long: `Unlocks the vault (the first run creates it) and opens the console, where you decide
what each agent gets to see. The broker, which serves agents over MCP and runs their
trials, starts in the background unless it runs already, and outlives the terminal.`,
		Example: `  glados-agent demo                      # try it, with a scripted agent
  glados-agent --stage ./my-experiment   # in one pane
  glados-agent confine -- claude         # in the other, from a folder of its own`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.listenGiven = cmd.Flags().Changed("listen")
			return a.runConsole(o)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&o.stage, "stage", nil, "stage the experiment at this `path` at once (repeatable)")
	f.BoolVar(&o.access.Network, "network", false, "let the trials of --stage use the network")
	f.StringArrayVar(&o.access.Data, "data", nil, "let the trials of --stage read this `folder` (repeatable)")
	f.StringVar(&o.policyFile, "policy", "", "load and store the policy in this `file`")
	f.StringVar(&o.listen, "listen", defaultListen, "the loopback `address` for agents that use HTTP")
	f.BoolVar(&o.local, "local", false, "use the embedded engine even while logged in")
	f.BoolVar(&o.headless, "headless", false, "run the broker in the foreground, with no console; one can join it later")
	return cmd
}

// check finds what is wrong with the options before anything is asked or changed.
func (o consoleOptions) check(newHome bool) error {
	if err := gateway.CheckListen(o.listen); err != nil {
		return err
	}
	if o.stage == nil && (o.access.Network || o.access.Data != nil) {
		return errors.New("--network and --data go with --stage")
	}
	if _, err := o.access.Resolve(); err != nil {
		return err
	}
	for _, path := range o.stage {
		source, err := inspectSource(path)
		var access bundle.Access
		if err == nil {
			access, err = source.Access(o.access)
		}
		if err == nil && (newHome || o.local) {
			err = sweeps.CheckRuntime(source.Manifest, access)
		}
		if err != nil {
			return fmt.Errorf("staging %s: %w", path, err)
		}
	}
	if o.headless {
		return nil
	}
	return needTerminal("run it in one, or pass --headless and --passphrase-file FILE")
}

// readPolicy reads the file in the operator's process, where it may be a pipe. It returns nil for no file.
func (a *app) readPolicy(path string) (*policy.Policy, error) {
	if path == "" {
		return nil, nil
	}
	text, err := a.prepare("policy", func() ([]byte, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(io.LimitReader(f, maxPolicyInput))
	})
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	p, err := policy.Read(bytes.NewReader(text))
	if err == nil {
		err = a.locateResources(p.Resources, path)
	}
	if err != nil {
		return nil, fmt.Errorf("the policy %s is not valid:\n%w", path, err)
	}
	return &p, nil
}

// maxPolicyInput is more than policy.Read takes, so that the refusal is its own.
const maxPolicyInput = 8 << 20

func (a *app) runConsole(o consoleOptions) (err error) {
	if a.session == nil {
		_, noVault := os.Stat(a.home.Vault())
		if err := o.check(noVault != nil); err != nil {
			return err
		}
	}
	if o.rules, err = a.readPolicy(o.policyFile); err != nil {
		return err
	}
	switch {
	case o.headless:
		return a.runHeadless(o)
	case a.session == nil:
		a.prepareColors()
		return a.relay(a.unlockOrCreate, func(lock *home.Lock) error { return a.startBroker(lock, o.local) })
	}
	notices, err := a.setUp(a.service, o)
	if err != nil {
		return err
	}
	return a.attendAndLeave(tui.Options{Notices: append(notices, otherGPUs(a.session.Env)...)})
}

// otherGPUs warns of each choice of GPUs in a console's environment that the broker was not started with.
func otherGPUs(env []string) (notices []string) {
	for _, setting := range env {
		if name, value, _ := strings.Cut(setting, "="); strings.HasSuffix(name, "_VISIBLE_DEVICES") && os.Getenv(name) != value {
			notices = append(notices, fmt.Sprintf(`trials keep the broker's %s=%s; to change it, run "glados-agent stop" and start again`, name, os.Getenv(name)))
		}
	}
	return notices
}

func (a *app) runHeadless(o consoleOptions) error {
	if err := a.checkHome(); err != nil {
		return err
	}
	vault, err := a.unlockOrCreate()
	if err != nil {
		return err
	}
	ignoreHangUp.Store(true)
	lock, err := a.home.Lock()
	if errors.Is(err, home.ErrBusy) {
		return hint(err, `"glados-agent" joins it, and "glados-agent stop" stops it`)
	}
	if err != nil {
		return err
	}
	b, err := openBroker(a.home, lock, vault, o.local)
	if err != nil {
		return err
	}
	s := newService(a.ctx, b, inForeground)
	notices, err := a.setUp(s, o)
	if err == nil {
		err = s.listen()
	}
	if err == nil {
		go announce(os.Stderr, b, notices, s.agents.httpState().url()) // a frozen terminal must not hold up the broker
	} else {
		s.stop()
	}
	return errors.Join(err, s.run(nil))
}

// setUp applies the options to a broker, and opens it to agents if it is new. It returns what the operator should be told.
func (a *app) setUp(s *service, o consoleOptions) (notices []string, err error) {
	const restart = `leave the flag out, or first run "glados-agent stop"`
	joining, http := s.agents.areOpen(), s.agents.httpState()
	switch {
	case o.local && !s.sweeps.Local && s.sweeps.Logins.Status().Remote:
		return nil, hint(errors.New("the broker that runs was started without --local"), restart)
	case o.listenGiven && http.bound != "" && o.listen != http.asked && o.listen != http.bound:
		return nil, hint(fmt.Errorf("the broker that runs listens on %s, not on %s", http.bound, o.listen), restart)
	case joining && !o.listenGiven:
		o.listen = http.asked
	}
	if err := a.protectFromAgents(o, joining); err != nil {
		return nil, err
	}
	if notices, err = a.apply(s.broker, o); err != nil {
		return nil, err
	}
	if err := s.agents.open(s.broker, o.listen); err != nil {
		return nil, err
	}
	if warning := s.agents.httpState().warning; warning != "" {
		notices = append(notices, warning)
	}
	return notices, nil
}

// setToWork is setUp for a command that needs the broker at work, and has none of the console's options.
func (a *app) setToWork() error {
	if a.service.agents.areOpen() {
		return a.protectFromAgents(consoleOptions{}, true)
	}
	_, err := a.setUp(a.service, consoleOptions{listen: defaultListen}) // its notices are about serving agents
	return err
}

// apply loads the policy and stages the bundles, and returns what the operator should be told.
func (a *app) apply(b broker, o consoleOptions) (notices []string, err error) {
	if b.gate.Status().Damage != nil {
		if o.rules != nil || o.stage != nil {
			notices = append(notices, "--policy and --stage were not applied: the state needs repair first")
		}
		return notices, nil
	}
	if o.rules != nil {
		if err := b.gate.Rules.SetPolicy(*o.rules); err != nil {
			return nil, fmt.Errorf("loading the policy: %w", err)
		}
		if err := b.resources.Catalog.Protect(); err != nil {
			return nil, err
		}
		notices = append(notices, b.resources.Catalog.Warnings()...)
	}
	for i, folder := range o.access.Data {
		o.access.Data[i] = a.path(folder)
	}
	b.sweeps.Bundles.UseEnvironment(a.environ())
	for _, path := range o.stage {
		more, err := a.stageAtOnce(b, a.path(path), o.access, o.headless)
		if err != nil {
			return nil, fmt.Errorf("staging %s: %w", path, err)
		}
		notices = append(notices, more...)
	}
	return notices, nil
}

// announce is all that a headless run prints.
func announce(stderr io.Writer, b broker, notices []string, url string) {
	status, backend := b.gate.Status(), b.sweeps.Logins.Status()
	for _, fault := range []error{status.Tampered, status.Audit} {
		if fault != nil {
			notices = append(notices, "audit log: "+fault.Error())
		}
	}
	if status.Damage != nil {
		notices = append(notices, status.Damage.Error()+"; "+repairHint)
	}
	if !backend.Remote && !backend.Sandbox.Landlock {
		notices = append(notices, backend.Sandbox.String())
	}
	for _, notice := range notices {
		fmt.Fprintln(stderr, "warning:", visible.Text(notice))
	}
	where := "stdio"
	if url != "" {
		where += " and " + url
	}
	fmt.Fprintf(stderr, "ready: serving agents on %s\n", where)
}
