package main

import (
	"errors"

	"github.com/dustin/go-humanize/english"

	"glados-agent/facade"
	"glados-agent/facade/gateway"
	"glados-agent/facade/nodes"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/home"
	"glados-agent/keys"
	"glados-agent/tui"
)

// broker is a gate with its modules.
type broker struct {
	gate      *facade.Gate
	sweeps    *sweeps.Module
	resources *resources.Module
	nodes     *nodes.Module
	lock      *home.Lock // the home's
}

func (b broker) modules() []facade.Module { return []facade.Module{b.sweeps, b.resources, b.nodes} }

func (b broker) forConsole() tui.Broker {
	return tui.NewBroker(b.gate, b.sweeps).WithResources(b.gate, b.resources)
}

// serverInfo is what agents are told of this program, whether or not a broker runs.
func serverInfo() gateway.Info {
	return gateway.Info{Version: version, Catalog: facade.Catalog(broker{sweeps: new(sweeps.Module), resources: new(resources.Module), nodes: new(nodes.Module)}.modules()...)}
}

// openBroker takes over the home's lock, even if it fails.
func openBroker(dir home.Dir, lock *home.Lock, vault *keys.Vault, local bool) (b broker, err error) {
	b = broker{sweeps: &sweeps.Module{Local: local}, nodes: &nodes.Module{Version: version}, lock: lock}
	b.resources = &resources.Module{Bundles: b.sweeps}
	if b.gate, err = facade.Open(facade.Options{Home: dir, Vault: vault}, b.modules()...); err != nil {
		return b, errors.Join(err, lock.Close())
	}
	return b, nil
}

// close must not be deferred: after a panic the log must show an unclean exit.
func (b broker) close() error { return errors.Join(b.gate.Close(), b.lock.Close()) }

// work says what the broker has in hand, such as "1 run and 2 waiting items". It is empty if there is nothing.
func (b broker) work() string {
	// In the order in which one leads to the next, so that nothing slips between two counts.
	runs := len(b.sweeps.Experiments.Running())
	var parts []string
	count := func(n int, what string) {
		if n > 0 {
			parts = append(parts, english.Plural(n, what, ""))
		}
	}
	count(runs, "run")
	count(len(b.resources.Jobs.Running()), "job")
	count(b.gate.Artifacts.Awaited(), "open request")
	count(len(b.gate.Queue.Items()), "waiting item")
	count(b.gate.Agents.Machines()+len(b.nodes.Nodes()), "paired machine")
	return english.OxfordWordSeries(parts, "and")
}

const repairHint = `agents are refused until you run "glados-agent" and repair it in the console`
