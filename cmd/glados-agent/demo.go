package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"glados-agent/facade/gateway"
	"glados-agent/internal/demo"
	"glados-agent/internal/examples"
	"glados-agent/internal/home"
	"glados-agent/internal/visible"
	"glados-agent/keys"
	"glados-agent/tui"
)

func newDemoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Try the console with a scripted agent, in a throwaway home",
		Long: `Opens the console in a throwaway home, with a small training script staged.
A scripted MCP client, not an AI, starts one search and asks for its results.
You release them, and it names the best setting.
It needs python3, and leaves nothing behind.`,
		Example: "  glados-agent demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.session == nil {
				return a.startDemo()
			}
			return a.runDemo(cmd.OutOrStdout())
		},
	}
}

// startDemo keeps the broker in this process, so that nothing outlives the demo.
func (a *app) startDemo() error {
	if err := errors.Join(needTerminal("run the demo in one"), protectMemory()); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "glados-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := examples.Write(dir); err != nil {
		return err
	}
	// The vault is never saved, so there is no passphrase to ask for.
	a.home, a.vault, a.args = home.Dir(filepath.Join(dir, "home")), keys.NewVault(), []string{"demo"}
	a.prepareColors()
	return a.relay(a.unlock, func(lock *home.Lock) error { return a.runHere(lock, true) })
}

func (a *app) runDemo(stdout io.Writer) error {
	dir := filepath.Dir(string(a.home))
	notices, err := a.setUp(a.service, consoleOptions{stage: []string{filepath.Join(dir, "spirals")}, listen: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(a.ctx)
	var answer string
	lines := make(chan string)
	go func() {
		defer close(lines)
		answer = demo.Run(ctx, gatewayTransport(ctx, a.home, demo.Agent), lines)
	}()
	_, err = a.attend(tui.Options{Notices: notices, Demo: lines})
	stop()
	for range lines { //nolint:revive // waits for the script to end
	}
	if err != nil {
		return err
	}
	if answer != "" {
		fmt.Fprintf(stdout, "The scripted agent's answer:\n%s\n\n", visible.Lines(answer))
	}
	fmt.Fprintln(stdout, "Next, with a script of your own:\n  glados-agent init train.py\n  glados-agent --stage .\nand in another pane and folder:\n  glados-agent confine -- claude")
	return nil
}

// gatewayTransport reaches the console as any agent does: through the stdio gateway and the socket.
func gatewayTransport(ctx context.Context, dir home.Dir, agent string) mcp.Transport {
	requests, toGateway := io.Pipe()
	fromGateway, replies := io.Pipe()
	go func() {
		replies.CloseWithError(gateway.RunStdio(ctx, requests, replies, gateway.Options{Socket: dir.Socket(), Agent: agent, KeyFile: dir.AgentKey(agent), Info: serverInfo()}))
		requests.Close()
	}()
	return &mcp.IOTransport{Reader: fromGateway, Writer: toGateway}
}
