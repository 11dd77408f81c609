package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/durable"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/experiment/scaffold"
	"glados-agent/internal/visible"
)

// initializer writes the description of an experiment.
type initializer struct {
	app            *app
	glados         bool
	timeout        time.Duration
	form           initForm
	stdout, stderr io.Writer
}

func newInitCommand(a *app) *cobra.Command {
	in := initializer{app: a}
	cmd := &cobra.Command{
		Use:   "init PROGRAM",
		Short: "Write a sweep.yaml for a program, from its own options",
		Long: "Init finds a program's options, asks which to sweep, and runs one trial to find its metrics, all\n" +
			"in the sandbox. It then writes a sweep.yaml. With no terminal, it takes its own proposals.\n" +
			"PROGRAM is a Python script, package or module, or a shell script. For any other, and for\n" +
			"one that reads GLADOS's config file, it writes a manifest.yml from a form.",
		Example: "  glados-agent init train.py\n  glados-agent init mypackage.train",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			in.form, in.stdout, in.stderr = initForm{term.IsTerminal(int(os.Stdin.Fd()))}, cmd.OutOrStdout(), cmd.ErrOrStderr()
			return in.run(cmd.Context(), args[0])
		},
	}
	cmd.Flags().BoolVar(&in.glados, "glados", false, "write a manifest.yml, which a GLADOS server can run too")
	cmd.Flags().BoolP("module", "m", false, "as for python; a module is found without it too")
	cmd.Flags().DurationVar(&in.timeout, "timeout", 2*time.Minute, "stop the trial after this `long`, and take the metrics so far")
	return cmd
}

func (in initializer) run(ctx context.Context, name string) error {
	program, err := scaffold.Locate(name)
	if errors.Is(err, scaffold.ErrNoProgram) {
		return hint(err, "give the program itself, such as train.py")
	} else if err != nil {
		return err
	}
	if in.glados || program.Language == scaffold.Other || program.ReadsGLADOSConfig(nil) {
		return initManifest(ctx, name, in.stderr)
	}
	for _, existing := range bundle.SweepNames {
		if _, err := os.Lstat(filepath.Join(program.Folder, existing)); !errors.Is(err, fs.ErrNotExist) {
			return hint(fmt.Errorf("%w: %s exists", errNothingWritten, filepath.Join(program.Folder, existing)), "edit it, or move it away first")
		}
	}
	usage, err := in.findUsage(ctx, program)
	if err != nil {
		return err
	}
	if program.ReadsGLADOSConfig(usage.Options) {
		return initManifest(ctx, name, in.stderr)
	}
	plan := scaffold.Plan{Program: program, Usage: usage, Swept: usage.Suggest()}
	if len(plan.Swept) == 0 {
		return in.withoutOptions(ctx, name)
	}
	if err := in.form.chooseOptions(ctx, &plan); err != nil {
		return err
	}
	failure := in.form.giveValues(ctx, &plan)
	if failure == nil {
		failure = in.findMetric(ctx, &plan)
	}
	if _, unfinished := errors.AsType[unfinishedError](failure); failure != nil && !unfinished {
		return failure
	}
	return in.save(plan, failure)
}

// unfinishedError is why a sweep file needs the user's hand. The file is still written.
type unfinishedError struct{ error }

// withoutOptions takes the program for one of GLADOS's, which need not say what they read.
func (in initializer) withoutOptions(ctx context.Context, name string) error {
	const where = "argparse, click, Hydra, wandb.config or the environment"
	if !in.form.terminal {
		return hint(fmt.Errorf("%s takes nothing to sweep from %s", name, where), "write sweep.yaml by hand, or run init in a terminal for a manifest.yml")
	}
	fmt.Fprintf(in.stderr, "It takes nothing to sweep from %s.\nIf it reads a config file, as on GLADOS, describe that here.\n", where)
	return initManifest(ctx, name, in.stderr)
}

func (in initializer) seconds() int { return max(int(in.timeout.Seconds()), 1) }

func (in initializer) findUsage(ctx context.Context, program scaffold.Program) (scaffold.Usage, error) {
	if program.Language == scaffold.Shell {
		usage := program.ShellUsage()
		delegate, delegates := program.Delegate()
		if !delegates || len(usage.Suggest()) > 0 {
			return usage, nil
		}
		program = delegate
	}
	fmt.Fprintf(in.stderr, "Reading the options of %s…\n", visible.Text(program.File))
	// Imports can be slow, so a short limit for the trial does not apply.
	const mostKept = 1 << 20
	var stdout []byte
	tried, err := in.try(ctx, program.Folder, program.Probe(max(in.seconds(), 60)), func(stream sandbox.Stream, text []byte) {
		if stream == sandbox.Stdout {
			stdout = append(stdout[max(len(stdout)-mostKept, 0):], text...)
		}
	})
	usage, found := scaffold.ReadUsage(stdout)
	if err == nil && !found && !in.form.terminal {
		err = fmt.Errorf("%s stopped before it read any option: %s", program.File, tried.Cause)
	} else if err == nil && !found {
		fmt.Fprintln(in.stderr, "It stopped before it read any:", visible.Text(tried.Cause))
	}
	return usage, err
}

func (in initializer) findMetric(ctx context.Context, plan *scaffold.Plan) error {
	fmt.Fprintf(in.stderr, "Running one trial to find its metrics, for at most %v…\n", in.timeout)
	tried, err := in.try(ctx, plan.Program.Folder, plan.FirstTrial(in.seconds()), nil)
	if err != nil {
		return err
	}
	found := metrics.Result{Names: tried.Names, Values: tried.Values}.Candidates()
	if len(found.Names) > 0 && (tried.Passed || tried.TimedOut) {
		return in.form.chooseMetric(ctx, plan, found)
	}
	if tried.Passed || tried.TimedOut {
		return unfinishedError{errors.New("its trial reported no metric: print one, as in loss=0.31, or add glados.patterns")}
	}
	return unfinishedError{errors.Join(fmt.Errorf("its trial failed: %s", tried.Cause), optionalError(tried.Remedy))}
}

func optionalError(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

const initTrialFile = ".glados-init.yaml"

// confirmedAs lets what the user confirms for init's trials hold for the sweep.yaml that follows.
func confirmedAs(source string) string {
	if filepath.Base(source) == initTrialFile {
		return filepath.Dir(source)
	}
	return source
}

// try runs the one trial of a sweep file, which lies in the folder meanwhile.
func (in initializer) try(ctx context.Context, folder string, sweep []byte, output func(sandbox.Stream, []byte)) (engine.Tried, error) {
	path := filepath.Join(folder, initTrialFile)
	if err := durable.WriteFile(path, sweep); err != nil {
		return engine.Tried{}, err
	}
	defer os.Remove(path)
	return in.app.tryOnce(ctx, path, output)
}

func (in initializer) save(plan scaffold.Plan, unfinished error) error {
	path, content := filepath.Join(plan.Program.Folder, bundle.SweepNames[0]), plan.File()
	m, err := experiment.Parse(content)
	if err != nil {
		return fmt.Errorf("%w, since this would not pass check:\n%s%w", errNothingWritten, content, err)
	}
	fmt.Fprintf(in.stdout, "\n%s\n", visible.Lines(string(content)))
	if err := writeNewFile(path, content); err != nil {
		return err
	}
	target := plan.Program.Folder
	if slices.ContainsFunc(bundle.ManifestNames, func(name string) bool { _, err := os.Lstat(filepath.Join(target, name)); return err == nil }) {
		target = path
	}
	if unfinished != nil {
		return hint(fmt.Errorf("wrote %s without a metric, since %w", path, unfinished),
			fmt.Sprintf("see the metrics with \"glados-agent try %s\", and add\n  metric: {name: NAME, goal: minimize}", target))
	}
	fmt.Fprintf(in.stderr, "Wrote %s: %s.\nTo run it:             glados-agent run %s\nTo offer it to agents: glados-agent --stage %[3]s\n",
		visible.Text(path), describeTrials(m), visible.Text(target))
	return nil
}

func writeNewFile(path string, content []byte) error {
	f, err := durable.Create(path)
	if err != nil {
		return err
	}
	defer f.Abort()
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.CommitNew()
}
