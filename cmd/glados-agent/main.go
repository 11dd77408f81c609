// Command glados-agent lets an AI agent run experiments on GLADOS without
// holding the operator's credential, code or results.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
	"glados-agent/internal/panics"
	"glados-agent/internal/visible"
)

// app is what every command shares.
type app struct {
	ctx            context.Context // ends at a signal
	home           home.Dir
	passphraseFile string
}

// groups lists the subcommands, in the order of the help.
var groups = []struct {
	title    string
	commands []func(*app) *cobra.Command
}{
	{"Experiments", []func(*app) *cobra.Command{newDemoCommand, newInitCommand, newCheckCommand, newStageCommand, newSecretCommand}},
	{"Agents", []func(*app) *cobra.Command{newConfineCommand, newConfinedCommand, newConnectCommand, newPairCommand, newTokenCommand, newMCPCommand}},
	{"Servers", []func(*app) *cobra.Command{newLoginCommand, newLogoutCommand, newServerCommand}},
	{"Upkeep", []func(*app) *cobra.Command{newDoctorCommand, newAuditCommand, newPassphraseCommand}},
}

func main() {
	sandbox.Main()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second ctrl+c ends a command that is blocked where no context reaches, such as in reading a pipe.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	err := panics.Catch(func() error { return newRoot().ExecuteContext(ctx) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", visible.Lines(strings.ReplaceAll(err.Error(), "\t", "  ")))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	a := &app{}
	var homeFlag string
	root := newConsoleCommand(a)
	root.Version, root.SilenceUsage, root.SilenceErrors = version, true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint(err, fmt.Sprintf("see %q", cmd.CommandPath()+" --help"))
	})
	root.PersistentFlags().StringVar(&homeFlag, "home", "", "the `folder` that holds the vault, state and log (default $"+home.EnvVar+" or ~/.glados-agent)")
	root.PersistentFlags().StringVar(&a.passphraseFile, "passphrase-file", "", "read the vault's passphrase from this `file`, not from a prompt")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		a.ctx = cmd.Context()
		a.home, err = home.Resolve(homeFlag)
		return err
	}
	cobra.EnableCommandSorting = false
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, newCommand := range group.commands {
			command := newCommand(a)
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.SetHelpCommandGroupID("Upkeep")
	root.SetCompletionCommandGroupID("Upkeep")
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(glados-agent completion bash)"
	}
	return root
}

// oneArgument accepts exactly the argument that a command's Use names.
func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		return nil
	}
	_, name, _ := strings.Cut(cmd.Use, " ")
	example, _, _ := strings.Cut(cmd.Example, "\n")
	return hint(fmt.Errorf("%s takes one %s, and got %d", cmd.Name(), name, len(args)), "for example, "+strings.TrimSpace(example))
}

// hint adds the next step to an error.
func hint(err error, next string) error { return fmt.Errorf("%w\nhint: %s", err, next) }
