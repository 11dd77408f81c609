// Command glados-agent lets an AI agent run experiments on GLADOS without
// holding the operator's credential, code or results.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/nodes"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
	"glados-agent/internal/panics"
	"glados-agent/internal/visible"
	"glados-agent/keys"
)

// app is what every command shares.
type app struct {
	ctx            context.Context // ends at a signal to the operator's process
	home           home.Dir
	passphraseFile string

	// In the operator's process: what a relayed command takes along, and where its output goes.
	vault    *keys.Vault // once it is unlocked
	args     []string
	prepared map[string][]byte
	stdout   io.Writer

	// In the broker, while it runs a relayed command. Elsewhere they are nil.
	service *service
	session *relay.Session
}

type commandGroup struct {
	title    string
	commands []func(*app) *cobra.Command
}

// groups lists the subcommands, in the order of the help.
func groups() []commandGroup {
	return []commandGroup{
		{"Experiments", []func(*app) *cobra.Command{newDemoCommand, newInitCommand, newCheckCommand, newTryCommand, newAllowTrialCommand, newStageCommand, newSecretCommand}},
		{"Runs", []func(*app) *cobra.Command{newRunCommand, newResultsCommand, newExportCommand, newCancelCommand, newSlurmWorkerCommand, newSlurmConfigCommand}},
		{"Broker", []func(*app) *cobra.Command{newStatusCommand, newStopCommand, newBrokerCommand}},
		{"Agents", []func(*app) *cobra.Command{newConfineCommand, newConfinedCommand, newConnectCommand, newPairCommand, newTokenCommand, newMCPCommand}},
		{"Servers", []func(*app) *cobra.Command{newNodeCommand, newLoginCommand, newLogoutCommand, newCheckLoginCommand, newServerCommand}},
		{"Upkeep", []func(*app) *cobra.Command{newDoctorCommand, newAuditCommand, newPassphraseCommand}},
	}
}

func main() {
	sandbox.Main()
	err := panics.Catch(func() error {
		if help := nodes.Helper(); help != nil {
			return errors.Join(protectMemory(), help())
		}
		return newRoot().ExecuteContext(untilSignal())
	})
	if code, ok := errors.AsType[relay.ExitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", visible.Lines(strings.ReplaceAll(err.Error(), "\t", "  ")))
		os.Exit(1)
	}
}

// ignoreHangUp is set in a process that outlives its terminal. It still catches the signal, since trials would inherit ignoring it.
var ignoreHangUp atomic.Bool

func untilSignal() context.Context {
	ignoreHangUp.Store(signal.Ignored(syscall.SIGHUP)) // as under nohup
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer cancel()
		for s := range signals {
			if ignored := s == syscall.SIGHUP && ignoreHangUp.Load() || s == os.Interrupt && terminalLent.Load() > 0; !ignored {
				break
			}
		}
		// A second ctrl+c ends a command that is blocked where no context reaches, such as in reading a pipe.
		signal.Reset(os.Interrupt)
	}()
	return ctx
}

func init() { cobra.EnableCommandSorting = false }

func newRoot() *cobra.Command { return (&app{args: os.Args[1:], stdout: os.Stdout}).root() }

func (a *app) root() *cobra.Command {
	var homeFlag string
	root := newConsoleCommand(a)
	root.Version, root.SilenceUsage, root.SilenceErrors = version, true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint(err, fmt.Sprintf("see %q", cmd.CommandPath()+" --help"))
	})
	root.PersistentFlags().StringVar(&homeFlag, "home", "", "the `folder` that holds the vault, state and log (default $"+home.EnvVar+" or ~/.glados-agent)")
	root.PersistentFlags().StringVar(&a.passphraseFile, "passphrase-file", "", "read the vault's passphrase from this `file`, not from a prompt")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if a.ctx = cmd.Context(); a.session == nil {
			a.home, err = home.Resolve(homeFlag)
		}
		return err
	}
	for _, group := range groups() {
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
