package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"glados-agent/facade"
	"glados-agent/keys"
)

func newSecretCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Store secrets, such as API tokens, for the programs that name them",
		Long: `A stored secret reaches, as an environment variable, only the programs that list it under
secrets. It is masked in their output, and in all that an agent is given.`,
		Example: "  glados-agent secret set HF_TOKEN",
	}
	cmd.AddCommand(&cobra.Command{
		Use: "set NAME", Short: "Store a secret, from a hidden prompt or standard input", Args: oneArgument,
		Example: "  glados-agent secret set HF_TOKEN < token.txt",
		RunE: func(_ *cobra.Command, args []string) error {
			if err := facade.CheckSecretName(args[0]); err != nil {
				return err
			}
			return a.asOperator(a.unlockOrCreate, func(b broker) error {
				value, err := a.askOrRead(args[0], readValue)
				if err != nil {
					return err
				}
				return b.gate.Secrets.Set(args[0], value)
			})
		},
	}, &cobra.Command{
		Use: "list", Short: "Print the names of the stored secrets", Args: cobra.NoArgs,
		Example: "  glados-agent secret list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.asOperator(a.unlock, func(b broker) error {
				for _, name := range b.gate.Secrets.Names() {
					fmt.Fprintln(cmd.OutOrStdout(), name)
				}
				return nil
			})
		},
	}, &cobra.Command{
		Use: "rm NAME", Short: "Remove a secret", Args: oneArgument,
		Example: "  glados-agent secret rm HF_TOKEN",
		RunE: func(_ *cobra.Command, args []string) error {
			return a.asOperator(a.unlock, func(b broker) error { return b.gate.Secrets.Remove(args[0]) })
		},
	})
	return cmd
}

// readValue reads all of r, less its last line end.
func readValue(r io.Reader) (keys.Secret, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, 4*facade.MaxSecret), unicode.BOMOverride(transform.Nop)))
	return keys.NewSecret(strings.TrimRight(string(data), "\r\n")), err
}
