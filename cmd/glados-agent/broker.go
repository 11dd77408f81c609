package main

import (
	"errors"

	"glados-agent/facade"
	"glados-agent/internal/home"
	"glados-agent/keys"
)

// withHome runs work while this process owns the home. If a console has it, the error says ifBusy.
func (a *app) withHome(ifBusy string, work func() error) error {
	if err := a.checkHome(); err != nil {
		return err
	}
	lock, err := a.home.Lock()
	if errors.Is(err, home.ErrBusy) {
		return hint(err, ifBusy)
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

// withBroker runs work on the home's broker, with the vault that unlock gives.
func (a *app) withBroker(ifBusy string, unlock func() (*keys.Vault, error), local bool, work func(*facade.Broker) error) error {
	return a.withHome(ifBusy, func() error {
		vault, err := unlock()
		if err != nil {
			return err
		}
		broker, err := facade.Open(facade.Options{Home: a.home, Vault: vault, Local: local})
		if err != nil {
			return err
		}
		// Not deferred: after a panic the log must show an unclean exit.
		return errors.Join(work(broker), broker.Close())
	})
}

// asOperator is withBroker for a command that the console can also do, on its tab.
func (a *app) asOperator(inConsole string, unlock func() (*keys.Vault, error), work func(facade.Operator) error) error {
	return a.withBroker("while the console runs, "+inConsole, unlock, false, func(b *facade.Broker) error {
		if damage := b.Operator().Status().Damage; damage != nil {
			return hint(damage, repairHint)
		}
		return work(b.Operator())
	})
}

const repairHint = `agents are refused until you run "glados-agent" and repair it in the console`
