package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"glados-agent/keys"
)

// ErrLost means that the connection ended before the command did.
var ErrLost = errors.New("the connection to the broker was lost")

// interruptGrace is how long an interrupted command is given to end, or its output to be taken.
const interruptGrace = 5 * time.Second

// Client is the operator's end of one command.
type Client struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Ask            func(context.Context, Question) (string, error)
	// Exec runs a program on the terminal, which is not raw meanwhile.
	Exec func(ctx context.Context, argv []string) error
}

// Run has the broker at the other end of conn run the request, and returns the
// command's error. The end of ctx interrupts the command. Run closes conn.
func (c Client) Run(ctx context.Context, conn net.Conn, vault *keys.Vault, r Request) (err error) {
	defer conn.Close()
	if r.Dir, err = os.Getwd(); err != nil {
		r.Dir = os.DevNull // under which no relative path is found
	}
	r.Env = os.Environ()
	_, r.UTCOffset = time.Now().Zone()
	r.IsTerminal.Stdin, r.IsTerminal.Stdout, r.IsTerminal.Stderr = isTerminal(c.Stdin), isTerminal(c.Stdout), isTerminal(c.Stderr)
	l, err := handshake(ctx, conn, vault, operatorRole)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGCONT)
	defer signal.Stop(signals)
	if l.send(message{Kind: kindRequest, Request: &r, Size: terminalSize()}) != nil {
		return ErrNotTaken
	}

	tty, ended := &terminal{}, make(chan error, 1)
	defer tty.close()
	go func() { ended <- c.obey(ctx, l, tty) }()
	// A failed send is not checked here or below: obey finds that the connection has ended.
	interrupted := ctx.Done()
	var gaveUp <-chan time.Time
	for {
		select {
		case err := <-ended:
			return err
		case <-interrupted:
			interrupted, gaveUp = nil, time.After(interruptGrace)
			_ = l.send(message{Kind: kindInterrupt})
		case <-gaveUp:
			return ExitCode(1) // a message could wait on a frozen terminal too
		case s := <-signals:
			if s == syscall.SIGCONT && tty.resume() {
				_ = l.send(message{Kind: kindContinued})
			}
			_ = l.send(message{Kind: kindResized, Size: terminalSize()})
		}
	}
}

// obey does what the command asks, in order, until its result.
func (c Client) obey(ctx context.Context, l *link, tty *terminal) error {
	answer := func(text string, err error) { _ = l.send(message{Kind: kindAnswer, Data: []byte(text)}.withError(err)) }
	for {
		m, err := l.receive()
		if err != nil {
			tty.resetScreen()
			return ErrLost
		}
		switch m.Kind {
		case kindStdout:
			_, err = c.Stdout.Write(tty.translate(m.Data))
		case kindStderr:
			_, err = c.Stderr.Write(tty.translate(m.Data))
		case kindRead:
			go read(l, tty.input(c.Stdin))
		case kindAsk:
			answer(c.Ask(ctx, *m.Question))
		case kindRaw:
			answer("", tty.makeRaw())
		case kindSuspend:
			answer("", tty.suspend())
		case kindExec:
			answer("", tty.lend(func() error { return c.Exec(ctx, m.Argv) }))
		case kindResult:
			return m.err()
		case kindNotTaken:
			return ErrNotTaken
		}
		if err != nil && !tty.isRaw() { // a console that has lost its terminal ends by itself
			return fmt.Errorf("writing the output: %w", err)
		}
	}
}

// read sends the next bytes of stdin, or none at its end.
func read(l *link, stdin io.Reader) {
	buffer := make([]byte, 4<<10)
	n, err := io.ReadAtLeast(stdin, buffer, 1)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	_ = l.send(message{Kind: kindInput, Data: buffer[:n]}.withError(err))
}

func isTerminal[Stream any](stream Stream) bool {
	f, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
