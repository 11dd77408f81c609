package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
	"glados-agent/internal/visible"
)

func newTryCommand(a *app) *cobra.Command {
	var access bundle.Access
	var asJSON, here bool
	cmd := &cobra.Command{
		Use:   "try PATH",
		Short: "Run one trial in the sandbox, and show its metrics or why it failed",
		Long: "Try runs an experiment's first trial as a sweep would, shows what it prints, and keeps nothing.\n" +
			"It needs the passphrase only if the experiment names secrets or widens the sandbox,\n" +
			"or if the policy has a slurm key: the trial then runs in a batch job.",
		Example: "  glados-agent try ./experiment\n  glados-agent try --json sweep.yaml",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
			live := [...]*plainLines{sandbox.Stdout: {w: stdout}, sandbox.Stderr: {w: stderr}}
			if asJSON {
				live[sandbox.Stdout].w = stderr
			}
			tried, err := a.tryWith(cmd.Context(), args[0], access, here, engine.Watcher{
				Output: func(s sandbox.Stream, text []byte) { live[s].write(text) },
				Job:    func(j slurm.Job) { fmt.Fprintln(stderr, "Slurm:", visible.Text(j.String())) },
			})
			for _, lines := range live {
				lines.finish()
			}
			if err != nil {
				return err
			}
			for _, warning := range tried.Warnings {
				fmt.Fprintln(stderr, "warning:", visible.Text(warning))
			}
			if asJSON {
				return errors.Join(printTriedJSON(stdout, tried), trialFailure(tried))
			}
			return errors.Join(printTried(stdout, tried), trialFailure(tried))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print only whether it passed, and its metrics, on standard output")
	cmd.Flags().BoolVar(&here, "local", false, "run it on this machine, even if the policy has a slurm key")
	cmd.Flags().BoolVar(&access.Network, "network", false, "let the trial use the network")
	cmd.Flags().StringArrayVar(&access.Data, "data", nil, "let the trial read this `folder` (repeatable)")
	return cmd
}

// tryOnce runs the first trial of the experiment at path, on this machine. output, if not nil, gets what that prints.
func (a *app) tryOnce(ctx context.Context, path string, output func(sandbox.Stream, []byte)) (engine.Tried, error) {
	return a.tryWith(ctx, path, bundle.Access{}, true, engine.Watcher{Output: output})
}

// tryWith runs the trial from this process, so with the operator's own PATH and GPUs, whether or not a broker runs.
func (a *app) tryWith(ctx context.Context, path string, given bundle.Access, here bool, w engine.Watcher) (engine.Tried, error) {
	if err := a.checkHome(); err != nil {
		return engine.Tried{}, err
	}
	var zip bytes.Buffer
	frozen, err := bundle.Freeze(path, given, &zip)
	if err != nil {
		return engine.Tried{}, err
	}
	m, err := experiment.Parse(frozen.Manifest)
	if err != nil {
		return engine.Tried{}, err
	}
	access := sweeps.EngineAccess(frozen.Source, frozen.Access)
	if len(frozen.Access.Asked) > 0 {
		if access.Secrets, err = a.allowTrial(confirmedAs(frozen.Source), frozen.Access); err != nil {
			return engine.Tried{}, err
		}
	}
	job := engine.Job{Experiment: m, Zip: io.NewSectionReader(bytes.NewReader(zip.Bytes()), 0, int64(zip.Len())), Access: access}
	if !here {
		if config, err := a.slurmConfig(); err != nil {
			return engine.Tried{}, hint(err, `"try --local" runs the trial on this machine`)
		} else if config != nil {
			return engine.TryOnSlurm(ctx, a.home, *config, job, w)
		}
	}
	return engine.Try(ctx, a.home, job, m.Trial(0), w.Output)
}

func trialFailure(tried engine.Tried) error {
	if tried.Passed {
		return nil
	}
	err := fmt.Errorf("the trial failed: %s", tried.Cause)
	if tried.Remedy != "" {
		return hint(err, tried.Remedy)
	}
	return err
}

func printTried(stdout io.Writer, tried engine.Tried) error {
	w := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	switch {
	case tried.Passed && len(tried.Names) == 0:
		fmt.Fprintln(w, "\nThe trial passed, but reported no metric.")
	case tried.Passed:
		fmt.Fprintln(w, "\nThe trial passed. Its metrics:")
	case len(tried.Names) > 0:
		fmt.Fprintln(w, "\nIts metrics:")
	}
	for i, name := range tried.Names {
		fmt.Fprintf(w, "  %s\t%s\n", visible.Text(name), visible.Text(tried.Values[i]))
	}
	const mostListed = 10
	if kept := tried.Kept; len(kept) > mostListed {
		fmt.Fprintf(w, "A run would keep %s and %d more.\n", visible.Text(strings.Join(kept[:mostListed], ", ")), len(kept)-mostListed)
	} else if len(kept) > 0 {
		fmt.Fprintf(w, "A run would keep %s.\n", visible.Text(strings.Join(kept, ", ")))
	}
	return w.Flush()
}

func printTriedJSON(stdout io.Writer, tried engine.Tried) error {
	return printVisibleJSON(stdout, struct {
		Passed  bool           `json:"passed"`
		Metrics jsontext.Value `json:"metrics"`
	}{tried.Passed, trialObject(tried.Names, tried.Values)})
}

// plainLines shows a program's output line by line, as text that a terminal cannot take for commands. A progress bar can still redraw its line.
type plainLines struct {
	w       io.Writer
	pending []byte
	open    bool // the last line has no end yet
}

// maxPending is the length at which an unfinished line is shown all the same.
const maxPending = 4 << 10

func (p *plainLines) write(text []byte) {
	p.pending = append(p.pending, text...)
	if end := bytes.LastIndexAny(p.pending, "\r\n") + 1; len(p.pending)-end > maxPending {
		p.show(len(p.pending))
	} else if end > 0 {
		p.show(end)
	}
}

// layout puts back the controls that only move along.
var layout = strings.NewReplacer(visible.Text("\r"), "\r", visible.Text("\t"), "\t")

func (p *plainLines) show(end int) {
	_, _ = io.WriteString(p.w, layout.Replace(visible.Lines(ansi.Strip(string(p.pending[:end])))))
	p.open, p.pending = p.pending[end-1] != '\n', append(p.pending[:0], p.pending[end:]...)
}

func (p *plainLines) finish() {
	if p.open || len(p.pending) > 0 {
		p.write([]byte("\n"))
	}
}
