package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"glados-agent/facade/gateway"
	"glados-agent/internal/home"
	"glados-agent/keys"
)

const brokerCommand = "broker"

// A background broker inherits these descriptors. The first two are socket pairs, which unlike pipes cannot be opened through /proc.
const (
	handoverFD   = 3 + iota // for the vault's key
	connectionFD            // the connection of the command that starts it
	folderLockFD            // the home's lock, with the next
	fileLockFD
)

// handover is what a background broker is told, once it has protected its memory.
type handover struct {
	Root  string
	Local bool
}

// startBroker starts a broker in the background, and has it run this command line. It is an ifNone for relay.
func (a *app) startBroker(lock *home.Lock, local bool) error {
	binary, binaryErr := os.Executable()
	talk, theirTalk, talkErr := gateway.SocketPair()
	ours, theirs, err := gateway.SocketPair()
	if err := errors.Join(binaryErr, talkErr, err); err != nil {
		return errors.Join(err, lock.Close())
	}
	defer talk.Close()
	child := &exec.Cmd{
		Path: runningImage(binary), Args: []string{binary, brokerCommand, "--home", string(a.home)}, Dir: "/",
		ExtraFiles: []*os.File{theirTalk, theirs, lock.Folder, lock.File}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(child.Start(), theirTalk.Close(), theirs.Close(), lock.Close()); err != nil {
		return fmt.Errorf("starting the broker: %w", err)
	}
	reports := gob.NewDecoder(talk)
	awaitStep := func() error {
		var failure string
		if reports.Decode(&failure) != nil {
			return fmt.Errorf("the broker ended as it started: %w", child.Wait())
		}
		if failure != "" {
			_ = child.Wait() // which frees the home
			return errors.New(failure)
		}
		return nil
	}
	if err := awaitStep(); err != nil {
		return err
	}
	_ = gob.NewEncoder(talk).Encode(handover{a.vault.Root().Reveal(), local}) // if it fails, the next step says why
	if err := awaitStep(); err != nil {
		return err
	}
	conn, err := gateway.AsConn(ours)
	if err != nil {
		return err
	}
	return a.relayOver(conn)
}

func newBrokerCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: brokerCommand, Short: "The broker that a console starts in the background", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			var inherited syscall.Stat_t
			if syscall.Fstat(handoverFD, &inherited) != nil || inherited.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
				return hint(errors.New("only a console starts this"), `run "glados-agent", or "glados-agent --headless"`)
			}
			ignoreHangUp.Store(true)
			for _, fd := range []int{handoverFD, connectionFD, folderLockFD, fileLockFD} {
				syscall.CloseOnExec(fd)
			}
			talk := os.NewFile(handoverFD, "handover")
			reports := gob.NewEncoder(talk)
			s, first, err := a.takeOver(talk, func() error { return reports.Encode("") })
			if err != nil {
				return errors.Join(err, reports.Encode(err.Error()))
			}
			_, _ = reports.Encode(""), talk.Close() // if the console has gone, so has its connection, which stops the broker
			return s.run(first)
		},
	}
}

// takeOver opens the broker with what the process that started this one hands over, after protected has told it to.
func (a *app) takeOver(from io.Reader, protected func() error) (*service, net.Conn, error) {
	nameProcess()
	if err := protectMemory(); err != nil {
		return nil, nil, err
	}
	var h handover
	if err := errors.Join(protected(), gob.NewDecoder(from).Decode(&h)); err != nil {
		return nil, nil, err
	}
	first, err := gateway.AsConn(os.NewFile(connectionFD, "connection"))
	if err != nil {
		return nil, nil, err
	}
	lock := &home.Lock{Folder: os.NewFile(folderLockFD, "lock"), File: os.NewFile(fileLockFD, "lock")}
	b, err := openBroker(a.home, lock, keys.VaultWithRoot(keys.NewSecret(h.Root)), h.Local)
	if err != nil {
		return nil, nil, err
	}
	s := newService(a.ctx, b, inBackground)
	if err := s.listen(); err != nil {
		return nil, nil, errors.Join(err, b.close())
	}
	return s, first, nil
}
