package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"

	"glados-agent/cmd/glados-agent/relay"
)

// terminalLent is above zero while ctrl+c is meant for another program.
var terminalLent atomic.Int32

// lendTerminal runs a program on the operator's terminal. If it fails, what it printed stays until the operator has read it.
func lendTerminal(ctx context.Context, argv []string) error {
	terminalLent.Add(1)
	defer time.AfterFunc(time.Second, func() { terminalLent.Add(-1) }) // the signal that ended it may still be on its way here
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it restores the terminal
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && ctx.Err() == nil {
		// Leaving the alternate screen moves the cursor, unless that was entered just before.
		fmt.Print(ansi.SetModeAltScreenSaveCursor + relay.ResetModes + "\nPress enter to return to the console. ")
		entered := make(chan struct{})
		go func() {
			defer close(entered)
			_, _ = os.Stdin.Read(make([]byte, 4096)) // one line
		}()
		select {
		case <-entered:
		case <-ctx.Done():
		}
	}
	return err
}
