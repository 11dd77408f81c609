package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/home"
	"glados-agent/internal/visible"
	"glados-agent/keys"
)

type runOptions struct {
	path, name     string
	request        experiment.Request
	access         bundle.Access
	detach, asJSON bool
}

func newRunCommand(a *app) *cobra.Command {
	var o runOptions
	var seed int64
	cmd := &cobra.Command{
		Use:   "run PATH",
		Short: "Run a sweep yourself, and end with its best trial",
		Long: "Run runs a sweep.yaml or manifest.yml on this machine or Slurm, with no agent, and offers it to none.\n" +
			"Ctrl+C cancels it and keeps the finished trials. If the terminal is lost, it goes on in the background.",
		Example: "  glados-agent run ./experiment\n  glados-agent run --method bayes --trials 40 --detach sweep.yaml",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.path = args[0]; cmd.Flags().Changed("seed") {
				o.request.Seed = &seed
			}
			if cmd.Flags().Changed("trials") && o.request.Trials < 1 {
				return errors.New("--trials must be at least 1")
			}
			if a.session == nil {
				return a.relayRun(cmd, o)
			}
			defer a.service.leave()
			return a.asOperator(a.unlock, func(b broker) error { return a.runSweep(cmd, b, o) })
		},
	}
	f := cmd.Flags()
	f.StringVar((*string)(&o.request.Method), "method", "", "the `method`: grid, random, bayes or points (default: the file's)")
	f.Int64Var(&o.request.Trials, "trials", 0, "the `number` of trials of a random or bayes search")
	f.Int64Var(&seed, "seed", 0, "a `number` that makes a search with one worker repeatable")
	addMetricFlags(cmd, &o.request.Metric, &o.request.Goal)
	f.StringVar(&o.request.RepeatOver, "repeat-over", "", "run each point with every value of this `parameter`, and score their mean")
	f.StringVar(&o.name, "name", "", "the experiment's `name` (default: the file's, or its folder's)")
	f.BoolVar(&o.detach, "detach", false, "print the id, and leave it running in the background")
	f.BoolVar(&o.asJSON, "json", false, "print the outcome as one JSON object")
	f.BoolVar(&o.access.Network, "network", false, "let its trials use the network")
	f.StringArrayVar(&o.access.Data, "data", nil, "let its trials read this `folder` (repeatable)")
	return cmd
}

func addMetricFlags(cmd *cobra.Command, metric *string, goal *experiment.Goal) {
	cmd.Flags().StringVar(metric, "metric", "", "the `name` of the result that says which trial is best")
	cmd.Flags().StringVar((*string)(goal), "goal", "", "the metric's `goal`: minimize or maximize")
}

// relayRun finds what is wrong before anything is asked or made, and then turns to a broker that outlives this process.
func (a *app) relayRun(cmd *cobra.Command, o runOptions) error {
	source, err := inspectSource(o.path)
	if err != nil {
		return err
	}
	if _, err := sweeps.ApplyRequest(source.Manifest, o.request); err != nil {
		return hint(err, `see "glados-agent run --help"`)
	}
	if _, err := source.Access(o.access); err != nil {
		return err
	}
	printManifestWarnings(cmd.ErrOrStderr(), source.Manifest)
	unlock := func() (*keys.Vault, error) {
		// These end the process without a word to the broker, so that only ctrl+c cancels the run.
		defer signal.Reset(syscall.SIGHUP, syscall.SIGTERM)
		return a.unlockOrCreate()
	}
	return a.relay(unlock, func(lock *home.Lock) error { return a.startBroker(lock, false) })
}

func (a *app) runSweep(cmd *cobra.Command, b broker, o runOptions) error {
	id, err := a.startSweep(cmd, b, o)
	switch {
	case err != nil:
		return err
	case o.detach && o.asJSON:
		return printVisibleJSON(cmd.OutOrStdout(), outcomeOf(b.sweeps.Experiments.Get(id)))
	case o.detach:
		_, err := fmt.Fprintln(cmd.OutOrStdout(), id)
		return err
	}
	newProgressLine(a.session).follow(a.ctx, b.sweeps, id)
	interrupted := errors.Is(context.Cause(a.ctx), relay.ErrInterrupted)
	if interrupted {
		ctx := context.WithoutCancel(a.ctx)
		if err := b.sweeps.Experiments.Cancel(ctx, id); err != nil && !errors.Is(err, glados.ErrConflict) {
			return err
		}
		_ = b.sweeps.Runner.Wait(a.service.ctx, id) // the status says how far it got
	}
	outcome := outcomeOf(b.sweeps.Experiments.Get(id))
	if outcome.Status == glados.Running {
		return hint(errStopped, `the run goes on when "glados-agent" starts it again`)
	}
	if o.asJSON {
		err = printVisibleJSON(cmd.OutOrStdout(), outcome)
	} else {
		err = outcome.print(cmd.OutOrStdout())
	}
	if err == nil && interrupted && outcome.Status == glados.Cancelled {
		return relay.ExitCode(128 + int(syscall.SIGINT))
	}
	return errors.Join(err, outcome.failure(o.path))
}

func (a *app) startSweep(cmd *cobra.Command, b broker, o runOptions) (id string, err error) {
	if err := a.setToWork(); err != nil {
		return "", err
	}
	for i, folder := range o.access.Data {
		o.access.Data[i] = a.path(folder)
	}
	o.access.Environ = a.environ()
	var zip bytes.Buffer
	frozen, err := bundle.Freeze(a.path(o.path), o.access, &zip)
	if err != nil {
		return "", err
	}
	if err := a.allowAccess(b, frozen.Source, frozen.Access); err != nil {
		return "", err
	}
	warnings := otherGPUs(a.session.Env)
	if sandbox := b.sweeps.Logins.Status().Sandbox; !sandbox.Landlock {
		warnings = append(warnings, sandbox.String())
	}
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", visible.Text(warning))
	}
	return b.sweeps.Runner.Start(a.ctx, sweeps.Run{Name: o.name, Bundle: frozen, Zip: zip.Bytes(), Request: o.request})
}
