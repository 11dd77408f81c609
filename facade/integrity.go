package facade

import (
	"errors"
	"sync/atomic"
	"time"

	"glados-agent/audit"
	"glados-agent/internal/state"
)

// integrity holds the state against the audit log. A deleted pairing, or a revoked release put back,
// would grant something. So while the state is damaged every call is refused, until the operator repairs it.
type integrity struct {
	db *state.DB
	// found is the database's own damage, kept here since asking it would wait for a commit's sync.
	found atomic.Pointer[error]
	// floor is the least generation that the audit log is told.
	floor atomic.Uint64
}

func (i *integrity) damage() error {
	if err := i.found.Load(); err != nil {
		return *err
	}
	return nil
}

func (i *integrity) damaged() bool { return i.damage() != nil }

func (i *integrity) generation() uint64 { return max(i.db.Generation(), i.floor.Load()) }

// check compares the state's generation with the one that the log's records carry.
func (i *integrity) check(log *recorder, now time.Time) error {
	found := log.Found()
	i.db.Expect(found.Generation)
	if found.NoHead {
		// How far the state had got is lost. Counting on from the clock keeps every earlier copy of it behind the log.
		i.floor.Store(uint64(now.UnixMicro()))
		if i.db.Generation() == 0 && i.db.Damage() == nil {
			// A new home. The record tells the log the floor, and shows where a wiped home began again.
			defer log.outcome(audit.Record{Agent: BrokerName, Action: "create_state", Result: audit.Success})
			return i.accept()
		}
		i.db.Distrust(errors.New("the audit log's head is missing or forged, so the state may be an older copy"))
	}
	i.report(log)
	return nil
}

// accept commits the changes at a generation no lower than any that the log was told, and clears the database's damage.
func (i *integrity) accept(changes ...state.Change) error {
	i.db.Expect(i.generation())
	return i.db.Repair(changes...)
}

// report has every call refused from now on, if the database is damaged.
func (i *integrity) report(log *recorder) {
	if err := i.db.Damage(); err != nil {
		i.found.Store(&err)
		log.outcome(audit.Record{Agent: BrokerName, Action: "integrity_check", Result: audit.Failure, Error: "damaged", Detail: err.Error()})
	}
}

// repair accepts the state as it is, and takes back all that tampering could have gained.
// A removed row may have been a revocation, so only agents that are paired anew get in.
func (g *Gate) repair() error {
	if !g.integrity.damaged() {
		return ErrGone
	}
	changes := append(g.Secrets.removeAll(), g.Rules.tighten())
	for m := range implementing[SecretKeeper](g.modules) {
		changes = append(changes, m.ForgetSecrets()...)
	}
	if err := g.Agents.revoke(func(string) bool { return true }, g.integrity.accept, changes...); err != nil {
		return err
	}
	g.Rules.apply()
	g.integrity.found.Store(nil)
	return g.resume()
}

func repairEntry(damage error, repair func() error) Entry {
	return Entry{
		Item: Item{ID: "repair", Kind: RepairItem, Title: damage.Error(), Problem: "error"},
		Prepare: func() (*Request, error) {
			return &Request{Action: Action{Name: "repair_state"}, Commit: repair, Prompt: Prompt{
				Verb: "repair", Done: "repaired; check the policy (P), and pair your agents again", Title: "Stored state was changed outside glados-agent",
				Facts: []Fact{{"Found", damage.Error()}}, Text: textOf(repairText),
			}}, nil
		},
	}
}

const repairText = `Agents are refused until you repair it, or quit and restore a backup.

A repair keeps your bundles, experiments and artifacts, and takes
back whatever the change could have gained:

  - every release, pairing, bearer and approval is revoked
  - you are logged out, and stored secrets and nodes are removed
  - the policy becomes controlled, with pairing: always, and no
    limit above its default

Look over the Bundles tab afterwards: one that you had removed may be back.
`
