package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/visible"
)

func newLoginCommand(a *app) *cobra.Command {
	var server sweeps.Server
	var caFile string
	var withToken bool
	cmd := &cobra.Command{
		Use:   "login URL",
		Short: "Log in to a GLADOS server with your GitHub account",
		Long: `Logs in through GitHub's device flow, and seals the token in the vault together
with the server's address, CA and proxy. From then on the tools work on that server.`,
		Example: `  glados-agent login https://glados.example.edu
  glados-agent login https://glados.example.edu --ca campus-ca.pem --with-token < token.txt`,
		Args: oneArgument,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			server.URL = args[0]
			server.CA, err = a.prepare("ca", func() ([]byte, error) {
				checked, err := server.WithCA(caFile)
				return checked.CA, err
			})
			if err != nil {
				return err
			}
			return a.asOperator(a.unlockOrCreate, func(b broker) error {
				login := a.deviceLogin
				if withToken {
					login = a.tokenLogin
				}
				account, err := login(b, server)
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
	f.StringVar(&server.Proxy, "proxy", "", "reach the server and GitHub through the proxy at this `URL`")
	f.StringVar(&server.ClientID, "client-id", "", "the GitHub OAuth app's client `id` (default the GLADOS CLI's)")
	f.StringVar(&server.GitHubURL, "github-url", "", "the `URL` of a GitHub other than github.com")
	return cmd
}

func (a *app) tokenLogin(b broker, server sweeps.Server) (account sweeps.Account, err error) {
	token, err := a.askOrRead("GitHub token", readSecret)
	if err != nil {
		return account, err
	}
	return b.sweeps.Logins.WithToken(a.ctx, server, token)
}

func (a *app) deviceLogin(b broker, server sweeps.Server) (sweeps.Account, error) {
	login, err := b.sweeps.Logins.Begin(a.ctx, server)
	if err != nil {
		return sweeps.Account{}, err
	}
	stderr := a.session.Stderr
	fmt.Fprintf(stderr, "Open %s and enter the code %s\n", visible.Text(login.URL), visible.Text(login.UserCode))
	defer countDown(stderr, a.session.IsTerminal.Stderr, login.Expiry)()
	return login.Finish(a.ctx)
}

// countDown shows the time left until stop is called: each second on a terminal, and else once.
func countDown(stderr io.Writer, onTerminal bool, expiry time.Time) (stop func()) {
	left := func() string {
		return fmt.Sprintf("Waiting for GitHub; the code expires in %s", time.Until(expiry).Round(time.Second))
	}
	if !onTerminal {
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
			return a.asOperator(a.unlock, func(b broker) error {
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

const checkLoginCommand = "check-login"

// checkLogin asks the server who the operator is, for doctor, whose other checks do not belong in the broker.
func (a *app) checkLogin(context.Context) (string, error) {
	if _, err := os.Stat(a.home.Vault()); errors.Is(err, os.ErrNotExist) {
		return sweeps.ErrLoggedOut.Error(), nil
	}
	var summary strings.Builder
	a.args, a.stdout = []string{checkLoginCommand}, &summary
	err := a.relay(a.unlock, a.runAlone)
	return summary.String(), err
}

func newCheckLoginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: checkLoginCommand, Short: "The part of doctor that runs in the broker", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.asOperator(a.unlock, func(b broker) error {
				switch account, err := b.sweeps.Logins.Check(cmd.Context()); {
				case errors.Is(err, sweeps.ErrLoggedOut):
					fmt.Fprint(cmd.OutOrStdout(), sweeps.ErrLoggedOut)
				case err != nil:
					return err
				case account.NoEmail:
					return errors.New(account.Notes[0])
				default:
					fmt.Fprintf(cmd.OutOrStdout(), "logged in to %s as %s, over verified TLS", b.sweeps.Logins.Status().URL, account.Name)
				}
				return nil
			})
		},
	}
}
