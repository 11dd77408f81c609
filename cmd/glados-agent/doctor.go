package main

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"glados-agent/facade/gateway"
	"glados-agent/internal/doctor"
	"glados-agent/keys"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine's setup, and say how to fix it",
		Long: "Checks the home, the broker, login and TLS, each client, both sandboxes, Python and stray\n" +
			"tokens. It asks for the passphrase to check the login, and Slurm with one short job.\n" +
			"Only a fault makes it exit non-zero.",
		Example: "  glados-agent doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			g, err := a.gatewayFor(keys.DefaultAgent)
			if err != nil {
				return err
			}
			findings := doctor.Examine(cmd.Context(), doctor.Setup{
				Gateway: g, Dial: gateway.DialUnix, Login: a.checkLogin, Slurm: a.slurmConfig, PassphraseFile: a.passphraseFile,
				Unattended: a.passphraseFile == "" && !term.IsTerminal(int(os.Stdin.Fd())),
			})
			width, _, _ := term.GetSize(int(os.Stdout.Fd())) // none if piped
			if faults := doctor.Print(cmd.OutOrStdout(), findings, width); faults > 0 {
				return fmt.Errorf("found %s", english.Plural(faults, "fault", ""))
			}
			return nil
		},
	}
}
