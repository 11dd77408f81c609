package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home/inbox"
)

func newStageCommand(a *app) *cobra.Command {
	var access bundle.Access
	cmd := &cobra.Command{
		Use:   "stage PATH",
		Short: "Propose an experiment for agents to run",
		Long: "Stage checks an experiment and proposes it: a sweep.yaml or manifest.yml, its folder, or a program or\n" +
			"zip beside it. Agents see it only after you confirm it in the console, now or when that next runs.",
		Example: "  glados-agent stage ./experiment\n  glados-agent stage --data ~/datasets/mnist train.py",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.proposeSource(args[0], access, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().BoolVar(&access.Network, "network", false, "let its trials use the network on this machine")
	cmd.Flags().StringArrayVar(&access.Data, "data", nil, "let its trials read this `folder` on this machine (repeatable)")
	return cmd
}

func (a *app) proposeSource(path string, access bundle.Access, stdout, stderr io.Writer) error {
	if err := a.checkHome(); err != nil {
		return err
	}
	source, err := inspectSource(path)
	if err != nil {
		return err
	}
	if access, err = source.Access(access); err != nil {
		return err
	}
	if err := a.propose(source.Path, access); err != nil {
		return err
	}
	printManifestWarnings(stderr, source.Manifest)
	if source.Manifest.Count() > experiment.MaxTrials {
		fmt.Fprintln(stderr, "warning: the whole sweep is too large to run, so an agent will have to narrow it")
	}
	printSource(stdout, source)
	fmt.Fprintln(stderr, `Proposed. Confirm it in the console, which "glados-agent" opens.`)
	return nil
}

// propose puts a source in the console's queue. What the source asks for is read anew there.
func (a *app) propose(source string, access bundle.Access) error {
	given, err := access.Resolve()
	if err != nil {
		return err
	}
	stage := &inbox.Stage{Path: source, Network: given.Network, Data: given.Data}
	if filepath.Base(access.Python) == "python3" && access.Imports == nil && !slices.Contains(access.Asked, bundle.Grant{Kind: bundle.GrantPython, Name: access.Python}) {
		stage.Python = access.Python
	}
	return inbox.Put(a.home, inbox.Proposal{Stage: stage})
}

// stageAtOnce serves --stage, and returns what the operator should be told.
// A source that needs a token waits in the console's queue or, with no console, asks on the terminal.
func (a *app) stageAtOnce(b broker, path string, access bundle.Access, headless bool) (notices []string, err error) {
	staged, warnings, err := b.sweeps.Bundles.Stage(path, access)
	if errors.Is(err, sweeps.ErrUnconfirmed) {
		if !headless {
			return []string{staged.Name + " widens the sandbox, so it waits in the queue for your token"}, a.propose(staged.Source, staged.Access)
		}
		if err = a.allowAccess(b, staged.Source, staged.Access); err == nil {
			staged, warnings, err = b.sweeps.Bundles.Stage(path, access)
		}
	}
	for _, w := range warnings {
		notices = append(notices, staged.Name+": "+w.Long)
	}
	return notices, err
}
