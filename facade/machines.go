package facade

import (
	"bytes"
	"crypto/ed25519"
	"strings"

	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/keys"
)

// This file is a node's side. A paired machine is a row among the agents, and its agents share its key.

var errUnpairedMachine = tools.Fail(tools.PairingRequired, "the calling machine is not paired with this one")

// asMachines gives another machine's agent that machine's key, and its revocation.
func (s *Agents) asMachines(a agent) agent {
	if name := keys.MachineOf(a.Name); name != "" {
		machine, _ := s.table.Get(name)
		a.Key, a.Revoked = machine.Key, a.Revoked || machine.Revoked
	}
	return a
}

// covering matches a name and, if that is a machine, its agents too.
func covering(name string) func(string) bool {
	return func(other string) bool { return other == name || keys.MachineOf(other) == name }
}

// Machines counts the other machines that are paired with this one.
func (s *Agents) Machines() (n int) {
	for a := range s.table.All() {
		if keys.IsMachine(a.Name) && a.paired() {
			n++
		}
	}
	return n
}

func (s *Agents) machinePairing(name string, key ed25519.PublicKey) *Request {
	host := strings.TrimPrefix(name, "@")
	r := s.pairing(name, key, "")
	r.Title, r.Facts[0] = "Pair the machine "+host, Fact{"Machine", host}
	r.Text = textOf("Its agents can then call here as NAME" + name + ", under this machine's policy.\n\n" +
		"The code is on that machine, from glados-agent node add.\nIf you did not run that, deny this.\n")
	if old := s.named(name); old.paired() && !bytes.Equal(old.Key, key) {
		r.Warnings = append(r.Warnings, view.Warning{Short: "name in use", Long: "To keep both machines, deny this and give node add another name with --as."})
	}
	return r
}

// Standing is what another machine may know of this one. Only a paired one learns how much waits.
func (d *Dispatcher) Standing(machine tools.Identity) tools.Standing {
	a, err := d.agents.identify(machine)
	if err != nil {
		return tools.Standing{Revoked: a.Revoked}
	}
	return tools.Standing{Paired: true, Waiting: len(d.queue.entries())}
}

// Forget takes back what another machine's agent holds here, because that machine has revoked it. It grants nothing.
func (d *Dispatcher) Forget(who tools.Identity) *tools.Failure {
	_, err := d.agents.identify(who)
	if err == nil {
		err = d.change(Action{Name: "forget_agent", Agent: who.Name, Restricts: true}, func() error {
			return d.agents.revoke(covering(who.Name), d.db.Commit)
		})
	}
	if err != nil {
		return failureOf(err)
	}
	return nil
}
