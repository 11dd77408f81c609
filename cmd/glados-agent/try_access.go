package main

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"glados-agent/handoff/bundle"
	"glados-agent/keys"
)

const allowTrialCommand = "allow-trial"

// trialRequest is what a trial that runs in the operator's process asks of the broker.
type trialRequest struct {
	Source string
	Access bundle.Access
}

// allowTrial has the broker confirm a source's access, and returns the secrets that it names.
func (a *app) allowTrial(source string, access bundle.Access) (map[string]keys.Secret, error) {
	request, err := json.Marshal(trialRequest{source, access})
	if err != nil {
		return nil, err
	}
	var answer bytes.Buffer
	relayed := *a
	relayed.args, relayed.prepared, relayed.stdout = []string{allowTrialCommand}, map[string][]byte{allowTrialCommand: request}, &answer
	if err := relayed.relay(relayed.unlockOrCreate, relayed.runAlone); err != nil {
		return nil, err
	}
	a.vault = relayed.vault
	var values map[string][]byte
	if json.Unmarshal(answer.Bytes(), &values) != nil { // its error could quote them
		return nil, errors.New("the broker's answer cannot be read")
	}
	secrets := map[string]keys.Secret{}
	for name, value := range values {
		secrets[name] = keys.NewSecret(string(value))
	}
	return secrets, nil
}

// newAllowTrialCommand is the broker's side of allowTrial.
func newAllowTrialCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: allowTrialCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var request trialRequest
			if a.session == nil || json.Unmarshal(a.session.Prepared[allowTrialCommand], &request) != nil {
				return errors.New(`only "glados-agent try" uses this command`)
			}
			return a.asOperator(a.unlock, func(b broker) error {
				if err := a.allowAccess(b, request.Source, request.Access); err != nil {
					return err
				}
				access, err := b.sweeps.Bundles.Grants.TrialAccess(request.Source, request.Access)
				if err != nil {
					return err
				}
				values := map[string][]byte{}
				for name, secret := range access.Secrets {
					values[name] = []byte(secret.Reveal())
				}
				return json.MarshalWrite(cmd.OutOrStdout(), values)
			})
		},
	}
}
