package main

import (
	"errors"

	"glados-agent/facade"
	"glados-agent/facade/gateway"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/home"
	"glados-agent/keys"
	"glados-agent/tui"
)

// broker is a gate with its modules.
type broker struct {
	gate   *facade.Gate
	sweeps *sweeps.Module
}

func (b broker) modules() []facade.Module { return []facade.Module{b.sweeps} }

func (b broker) forConsole() tui.Broker { return tui.NewBroker(b.gate, b.sweeps) }

// serverInfo is what agents are told of this program, whether or not a broker runs.
func serverInfo() gateway.Info {
	return gateway.Info{Version: version, Catalog: facade.Catalog(broker{sweeps: new(sweeps.Module)}.modules()...)}
}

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
func (a *app) withBroker(ifBusy string, unlock func() (*keys.Vault, error), local bool, work func(broker) error) error {
	return a.withHome(ifBusy, func() error {
		vault, err := unlock()
		if err != nil {
			return err
		}
		b := broker{sweeps: &sweeps.Module{Local: local}}
		if b.gate, err = facade.Open(facade.Options{Home: a.home, Vault: vault}, b.modules()...); err != nil {
			return err
		}
		// Not deferred: after a panic the log must show an unclean exit.
		return errors.Join(work(b), b.gate.Close())
	})
}

// asOperator is withBroker for a command that the console can also do, on its tab.
func (a *app) asOperator(inConsole string, unlock func() (*keys.Vault, error), work func(broker) error) error {
	return a.withBroker("while the console runs, "+inConsole, unlock, false, func(b broker) error {
		if damage := b.gate.Status().Damage; damage != nil {
			return hint(damage, repairHint)
		}
		return work(b)
	})
}

const repairHint = `agents are refused until you run "glados-agent" and repair it in the console`
