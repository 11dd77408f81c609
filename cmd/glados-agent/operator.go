package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/term"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/gateway"
	"glados-agent/facade/work"
	"glados-agent/internal/home"
	"glados-agent/keys"
)

// An operator's command runs twice. In the operator's process it gets as far as asOperator, which
// relays the command line. In the broker it runs from the start again, and asOperator does the work.
//
// So a command prints and reads standard input only within its work, and through cobra's streams.
// It takes paths through path, and whatever else it needs of the operator's process from prepare or a.session.

// asOperator runs do in the home's broker. If none runs, one is opened in this process, for this command alone.
func (a *app) asOperator(unlock func() (*keys.Vault, error), do func(broker) error) error {
	return a.inBroker(unlock, func(b broker) error {
		if damage := b.gate.Status().Damage; damage != nil {
			return hint(damage, repairHint)
		}
		return do(b)
	})
}

// inBroker is asOperator for a command that also works while the state needs repair.
func (a *app) inBroker(unlock func() (*keys.Vault, error), do func(broker) error) error {
	if a.session == nil {
		return a.relay(unlock, a.runAlone)
	}
	return do(a.service.broker)
}

// busyPatience is how long a command waits for a home whose broker is starting or stopping.
const busyPatience = 3 * time.Second

// relay has the home's broker run this command line. If there is none, it calls ifNone, which takes over the home's lock.
func (a *app) relay(unlock func() (*keys.Vault, error), ifNone func(lock *home.Lock) error) error {
	if err := a.checkHome(); err != nil {
		return err
	}
	if _, err := unlock(); err != nil {
		return err
	}
	for deadline := time.Now().Add(busyPatience); ; {
		lock, busy := a.home.Lock()
		if busy == nil {
			return ifNone(lock)
		}
		if !errors.Is(busy, home.ErrBusy) {
			return busy
		}
		if conn, err := gateway.DialUnix(a.home.OperatorSocket()); err == nil {
			if err := a.relayOver(conn); !errors.Is(err, relay.ErrNotTaken) {
				return err
			}
		}
		if time.Now().After(deadline) || !work.Sleep(a.ctx, 20*time.Millisecond) {
			return hint(busy, "it takes no commands: wait for it to end, or if it is the console of an earlier release, quit that")
		}
	}
}

func (a *app) relayOver(conn net.Conn) error {
	client := relay.Client{Stdin: os.Stdin, Stdout: a.stdout, Stderr: os.Stderr, Ask: askOnTerminal, Exec: lendTerminal}
	err := client.Run(a.ctx, conn, a.vault, relay.Request{Version: version, Args: a.args, Prepared: a.prepared})
	switch {
	case errors.Is(err, relay.ErrStranger):
		return hint(err, "nothing was sent to it; find out what listens at "+a.home.OperatorSocket()+", and whether vault.age was replaced")
	case errors.Is(err, relay.ErrLost):
		return hint(err, `run "glados-agent" again; runs go on from their last finished trial`)
	}
	return err
}

// runAlone relays the command to a broker in this process, so that it takes the same road whether or not one runs.
func (a *app) runAlone(lock *home.Lock) error { return a.runHere(lock, false) }

func (a *app) runHere(lock *home.Lock, local bool) error {
	b, err := openBroker(a.home, lock, a.vault, local)
	if err != nil {
		return err
	}
	ours, theirs, err := gateway.SocketPair()
	if err != nil {
		return errors.Join(err, b.close())
	}
	conn, connErr := gateway.AsConn(ours)
	first, firstErr := gateway.AsConn(theirs)
	if err := errors.Join(connErr, firstErr); err != nil {
		return errors.Join(err, b.close())
	}
	s, closed := newService(context.WithoutCancel(a.ctx), b, forOneCommand), make(chan struct{})
	go func() {
		defer close(closed)
		_ = s.run(first) // the command is told the error
	}()
	err = a.relayOver(conn)
	<-closed
	return err
}

// prepare calls get in the operator's process, and returns the same bytes in the broker. Call it before asOperator.
func (a *app) prepare(name string, get func() ([]byte, error)) (data []byte, err error) {
	if a.session != nil {
		return a.session.Prepared[name], nil
	}
	if a.prepared == nil {
		a.prepared = map[string][]byte{}
	}
	a.prepared[name], err = get()
	return a.prepared[name], err
}

// path makes a path from the command line good in the process that runs the command.
func (a *app) path(name string) string {
	if a.session == nil {
		return name
	}
	return a.session.Path(name)
}

// ask puts a question on the operator's terminal, and fails if there is none.
func (a *app) ask(q relay.Question) (string, error) {
	if a.session == nil {
		return askOnTerminal(a.ctx, q)
	}
	return a.session.Ask(q)
}

// askOrRead takes a secret from a hidden prompt if standard input is a terminal, and else from read.
func (a *app) askOrRead(title string, read func(io.Reader) (keys.Secret, error)) (keys.Secret, error) {
	if !a.session.IsTerminal.Stdin {
		return read(a.session.Stdin)
	}
	typed, err := a.ask(relay.Question{Title: title, Hidden: true})
	return keys.NewSecret(typed), err
}

func needTerminal(next string) error {
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		return nil
	}
	return hint(errors.New("the console needs a terminal"), next)
}
