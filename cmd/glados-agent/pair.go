package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"glados-agent/internal/home/inbox"
	"glados-agent/keys"
)

func newPairCommand(a *app) *cobra.Command {
	var name, keyFile string
	cmd := &cobra.Command{
		Use:   "pair",
		Short: "Bind an agent's name to a key, so that no other caller can use it",
		Long: `Makes an ed25519 key for the agent, proposes it to the console, and shows the
code to type there. The agent's gateway then signs each connection with that key.`,
		Example: "  glados-agent pair --agent claude",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(keys.CheckAgentName(name), a.checkHome()); err != nil {
				return err
			}
			key, err := agentKey(a.home.AgentKey(name), keyFile)
			if err != nil {
				return err
			}
			public := key.Public().(ed25519.PublicKey)
			if err := inbox.Put(a.home, inbox.Proposal{Pair: &inbox.Pair{Name: name, Key: public}}); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Agent  %s\nKey    %s\nCode   %s\n", name, keys.Fingerprint(public), keys.PairingCode(name, public))
			fmt.Fprintln(cmd.ErrOrStderr(), "Open the pairing in the console, and type the code there.")
			return nil
		},
	}
	cmd.Flags().StringVar(&name, "agent", keys.DefaultAgent, "the agent's `name`")
	cmd.Flags().StringVar(&keyFile, "key", "", "use the ed25519 key in this `file`, in OpenSSH form")
	return cmd
}

// agentKey returns the key at path, first storing there a new one or the one in from. It never replaces a key.
func agentKey(path, from string) (ed25519.PrivateKey, error) {
	if from == "" {
		return keys.EnsureAgentKey(path, nil)
	}
	key, err := keys.LoadAgentKey(from)
	if err != nil {
		return nil, err
	}
	stored, err := keys.EnsureAgentKey(path, key)
	if err == nil && !stored.Equal(key) {
		return nil, hint(errors.New("this agent already has another key"), "to replace it, first remove "+path)
	}
	return stored, err
}
