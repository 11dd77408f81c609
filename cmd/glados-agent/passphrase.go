package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"glados-agent/keys"
)

func newPassphraseCommand(a *app) *cobra.Command {
	var newFile string
	cmd := &cobra.Command{
		Use:   "passphrase",
		Short: "Change the vault's passphrase",
		Long: `Changes the passphrase. The keys that it protects stay the same, so an old copy
of the vault still opens with the old passphrase.`,
		Example: "  glados-agent passphrase",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withBroker("quit the console first", a.unlock, false, func(b broker) error {
				passphrase, err := newPassphrase(cmd.Context(), newFile, "It replaces the present one, and cannot be recovered.")
				if err != nil {
					return err
				}
				if err := b.gate.ChangePassphrase(passphrase, keys.DefaultCost); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "The passphrase is changed.")
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&newFile, "new-passphrase-file", "", "read the new passphrase from this `file`, not from a prompt")
	return cmd
}
