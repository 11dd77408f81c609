package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/visible"
	"glados-agent/keys"
)

const loginInConsole = "log in and out there, with L"

func newLoginCommand(a *app) *cobra.Command {
	var server sweeps.Server
	var caFile string
	var withToken bool
	cmd := &cobra.Command{
		Use:   "login URL",
		Short: "Log in to a GLADOS server with your GitHub account",
		Long: `Logs in through GitHub's device flow, and seals the token in the vault together
with the server's address and CA. From then on the tools work on that server.`,
		Example: `  glados-agent login https://glados.example.edu
  glados-agent login https://glados.example.edu --ca campus-ca.pem --with-token < token.txt`,
		Args: oneArgument,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			server.URL = args[0]
			if server, err = server.WithCA(caFile); err != nil {
				return err
			}
			return a.asOperator(loginInConsole, a.unlockOrCreate, func(b broker) error {
				login := deviceLogin
				if withToken {
					login = tokenLogin
				}
				account, err := login(cmd, b, server)
				if err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), visible.Text(fmt.Sprintf("Logged in to %s as %s.", server.URL, account.Name)))
				for _, note := range account.Notes {
					fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
				}
				return nil
			})
		},
	}
	f := cmd.Flags()
	f.BoolVar(&withToken, "with-token", false, "read a GitHub token from standard input")
	f.StringVar(&caFile, "ca", "", "also trust the certificate authority in this PEM `file`")
	f.StringVar(&server.ClientID, "client-id", "", "the GitHub OAuth app's client `id` (default the GLADOS CLI's)")
	f.StringVar(&server.GitHubURL, "github-url", "", "the `URL` of a GitHub other than github.com")
	return cmd
}

func tokenLogin(cmd *cobra.Command, b broker, server sweeps.Server) (account sweeps.Account, err error) {
	var token keys.Secret
	if term.IsTerminal(int(os.Stdin.Fd())) {
		var typed string
		err = askSecrets(cmd.Context(), hiddenInput("GitHub token", &typed))
		token = keys.NewSecret(typed)
	} else {
		token, err = readSecret(cmd.InOrStdin())
	}
	if err != nil {
		return account, err
	}
	return b.sweeps.Logins.WithToken(cmd.Context(), server, token)
}

func deviceLogin(cmd *cobra.Command, b broker, server sweeps.Server) (sweeps.Account, error) {
	login, err := b.sweeps.Logins.Begin(cmd.Context(), server)
	if err != nil {
		return sweeps.Account{}, err
	}
	stderr := cmd.ErrOrStderr()
	fmt.Fprintf(stderr, "Open %s and enter the code %s\n", visible.Text(login.URL), visible.Text(login.UserCode))
	defer countDown(stderr, login.Expiry)()
	return login.Finish(cmd.Context())
}

// countDown shows the time left until stop is called: each second on a terminal, and else once.
func countDown(stderr io.Writer, expiry time.Time) (stop func()) {
	left := func() string {
		return fmt.Sprintf("Waiting for GitHub; the code expires in %s", time.Until(expiry).Round(time.Second))
	}
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintln(stderr, left())
		return func() {}
	}
	const clearLine = "\r\x1b[K"
	done := make(chan struct{})
	go func() {
		for {
			fmt.Fprint(stderr, clearLine, left())
			select {
			case <-time.After(time.Second):
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-done
		fmt.Fprint(stderr, clearLine)
	}
}

func newLogoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "logout",
		Short:   "Forget the GitHub token, and go back to the embedded engine",
		Example: "  glados-agent logout",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.asOperator(loginInConsole, a.unlock, func(b broker) error {
				switch err := b.sweeps.Logins.Logout(); {
				case errors.Is(err, sweeps.ErrLoggedOut):
					fmt.Fprintln(cmd.OutOrStdout(), "Not logged in; the embedded engine serves.")
				case err != nil:
					return err
				default:
					fmt.Fprintln(cmd.OutOrStdout(), "Logged out; the embedded engine serves. To end the token too, revoke the app at github.com/settings/applications.")
				}
				return nil
			})
		},
	}
}

// checkLogin asks the server who the operator is, for doctor.
func (a *app) checkLogin(ctx context.Context) (summary string, err error) {
	summary = sweeps.ErrLoggedOut.Error()
	if _, err := os.Stat(a.home.Vault()); errors.Is(err, os.ErrNotExist) {
		return summary, nil
	}
	err = a.asOperator("its status line shows the login", a.unlock, func(b broker) error {
		account, err := b.sweeps.Logins.Check(ctx)
		switch {
		case errors.Is(err, sweeps.ErrLoggedOut):
			return nil
		case err == nil && account.NoEmail:
			return errors.New(account.Notes[0])
		}
		summary = fmt.Sprintf("logged in to %s as %s, over verified TLS", b.sweeps.Logins.Status().URL, account.Name)
		return err
	})
	return summary, err
}
