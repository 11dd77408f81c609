package main

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/slurm"
)

// newSlurmWorkerCommand is what a batch job runs.
func newSlurmWorkerCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use: slurm.WorkerCommand, Hidden: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return protectMemory() }, // a job has no home of its own
		RunE:              func(cmd *cobra.Command, args []string) error { return engine.WorkOnSlurm(cmd.Context(), args) },
	}
}

const slurmConfigCommand = "slurm-config"

// slurmConfig asks the broker for the policy's slurm key. Without one it is nil, and needs no passphrase.
func (a *app) slurmConfig() (config *slurm.Config, err error) {
	if !engine.UsesSlurm(a.home) {
		return nil, nil
	}
	var answer bytes.Buffer
	relayed := *a
	relayed.args, relayed.stdout = []string{slurmConfigCommand}, &answer
	if err := relayed.relay(relayed.unlock, relayed.runAlone); err != nil {
		return nil, err
	}
	a.vault = relayed.vault
	err = json.Unmarshal(answer.Bytes(), &config)
	return config, err
}

// newSlurmConfigCommand is the broker's side of slurmConfig.
func newSlurmConfigCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: slurmConfigCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.session == nil {
				return errors.New("only try and doctor use this command")
			}
			return a.asOperator(a.unlock, func(b broker) error {
				return json.MarshalWrite(cmd.OutOrStdout(), sweeps.SlurmConfig(b.gate.Rules.Policy()))
			})
		},
	}
}
