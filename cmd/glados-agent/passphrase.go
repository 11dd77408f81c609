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
			// The vault is sealed in the operator's process, so that the new passphrase stays there too.
			sealed, err := a.prepare("vault", func() ([]byte, error) {
				vault, err := a.unlock()
				if err != nil {
					return nil, err
				}
				passphrase, err := newPassphrase(cmd.Context(), newFile, "It replaces the present one, and cannot be recovered.")
				if err != nil {
					return nil, err
				}
				return vault.Seal(passphrase, keys.DefaultCost)
			})
			if err != nil {
				return err
			}
			return a.inBroker(a.unlock, func(b broker) error {
				if err := b.gate.ChangePassphrase(sealed); err != nil {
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
