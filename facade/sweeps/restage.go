package sweeps

import (
	"slices"

	"glados-agent/facade"
	"glados-agent/handoff/bundle"
)

// Staged lists the bundles, oldest first. Do not change the result.
func (m *Module) Staged() []bundle.Bundle { return m.Bundles.store.List() }

// Restage prepares the staging of a bundle's source as it will be once the edit is written. It keeps the bundle's Python.
func (m *Module) Restage(bu bundle.Bundle, edit bundle.Edit) (*facade.Request, error) {
	access := bu.Access
	if access.Imports == nil && !slices.Contains(access.Asked, bundle.Grant{Kind: bundle.GrantPython, Name: access.Python}) {
		access.Environ = m.Bundles.environWith(access.Python)
	}
	return m.Bundles.request(bu.Source, access, edit)
}
