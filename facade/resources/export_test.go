package resources

import (
	"sync/atomic"

	"glados-agent/handoff/bundle"
)

// interrupter calls a function the next time that the catalog is read, just after the policy has been.
type interrupter struct {
	Bundles
	next atomic.Pointer[func()]
}

func (x *interrupter) Staged() []bundle.Bundle {
	if f := x.next.Swap(nil); f != nil {
		(*f)()
	}
	return x.Bundles.Staged()
}

// Interruptible gives the means to act between a call's plan and its commit. Call it while the module is idle.
func (c *Catalog) Interruptible() (duringNextPlan func(func())) {
	x := &interrupter{Bundles: c.bundles}
	c.bundles = x
	return func(f func()) { x.next.Store(&f) }
}

// Unsettle puts a change's row back as it stood while its file was being written or restored.
func (s *Changes) Unsettle(id string, state ChangeState) error {
	c, _ := s.rows.Get(id)
	c.State, c.Write.Unsettled = state, true
	return s.host.DB.Commit(s.rows.Put(id, c))
}

// Prepared reports whether the module has begun to walk a folder.
func (m *Module) Prepared(folder string) bool {
	_, met := m.files.memories.Load(folder)
	return met
}

// ForgetEnd leaves a job as a crash in the middle of it would.
func (s *Jobs) ForgetEnd(id string) error { return s.host.DB.Commit(s.ends.Delete(id)) }
