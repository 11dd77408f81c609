package confine

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

const maxKeyFile = 16 << 10

// relayed are the signals that go on to the command.
var relayed = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// relay starts the command and serves it. Call finish once the sandbox has ended.
func relay(c *channel, j job, signals <-chan os.Signal, master *os.File, input io.WriteCloser) (finish func(), err error) {
	// The key is passed in, not mounted, so that one made later by pair arrives too.
	keyFile := j.Gateway.Home.AgentKey(j.Gateway.Agent)
	keyFolder, err := fsnotify.NewWatcher()
	if err == nil {
		err = keyFolder.Add(filepath.Dir(keyFile))
	}
	if err != nil {
		return nil, fmt.Errorf("watching for the agent's key: %w", err)
	}
	t, err := attach(master, j.Terminals)
	if err != nil {
		return nil, fmt.Errorf("attaching the terminal: %w", err)
	}
	if !j.Terminals[0] {
		go func() {
			_, _ = io.Copy(input, os.Stdin) // the command need not read it all
			_ = input.Close()
		}()
	}
	// A closed stdout is for the command to notice; this process must live to restore the terminal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	send(c, order{Key: readKey(keyFile)})
	go func() {
		for {
			select {
			case s := <-signals:
				send(c, order{Signal: s.(syscall.Signal)})
			case <-keyFolder.Errors:
			case _, open := <-keyFolder.Events:
				if !open {
					return
				}
				send(c, order{Key: readKey(keyFile)})
			}
		}
	}()
	go relaySuspensions(c, t)
	return func() {
		t.detach()
		_ = keyFolder.Close()
	}, nil
}

// readKey returns nothing if the agent has no key.
func readKey(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	key, _ := io.ReadAll(io.LimitReader(f, maxKeyFile)) // the gateway reports a damaged key
	return key
}

// relaySuspensions stops this process when the command is stopped, and wakes the command after "fg".
func relaySuspensions(c *channel, t *terminal) {
	for {
		if _, err := c.Read(make([]byte, 1)); err != nil {
			return
		}
		t.suspend()
		send(c, order{Signal: syscall.SIGCONT})
	}
}
