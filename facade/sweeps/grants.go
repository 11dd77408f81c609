package sweeps

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"glados-agent/facade"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/state"
	"glados-agent/keys"
	"glados-agent/keys/mask"
)

// ErrUnconfirmed means that a source asks for more than the operator has confirmed with a token.
var ErrUnconfirmed = errors.New("it asks for access that you have not confirmed")

// granted is a stored row.
type granted struct {
	Source    string         `json:"source"`
	Confirmed []bundle.Grant `json:"confirmed"`
	// Masked holds the values that its ${envvar:NAME} have had, which an old output may still quote.
	Masked []string `json:"masked"`
}

// Grants remembers, for each source, what the operator has let it ask for.
type Grants struct {
	host  *facade.Host
	table state.Table[granted]
	mu    sync.Mutex // held while a row is changed
}

// unconfirmed lists what the source asks for, and did not at its last confirmation.
func (g *Grants) unconfirmed(source string, a bundle.Access) []bundle.Grant {
	row, _ := g.table.Get(source)
	return slices.DeleteFunc(slices.Clone(a.Asked), func(asked bundle.Grant) bool { return slices.Contains(row.Confirmed, asked) })
}

// Ask prepares the confirmation that a source needs before any of its trials runs. It returns nil if it needs none.
func (g *Grants) Ask(source string, a bundle.Access) (*facade.Confirmation, error) {
	if err := g.checkSecrets(a); err != nil {
		return nil, err
	}
	if len(g.unconfirmed(source, a)) == 0 {
		return nil, g.record(source, a)
	}
	return g.host.Ask(&facade.Request{
		Prompt: facade.Prompt{Verb: "allow", Done: "allowed", Title: "Widen the sandbox of " + source, Warnings: g.warnings(source, a)},
		Action: facade.Action{Name: "allow_access", Detail: describeGrants(a.Asked)},
		Commit: func() error { return g.record(source, a) },
	}), nil
}

func (g *Grants) checkSecrets(a bundle.Access) (err error) {
	for _, name := range a.Secrets {
		_, missing := g.host.Secret(name)
		err = errors.Join(err, missing)
	}
	return err
}

func (g *Grants) warnings(source string, a bundle.Access) (warnings []view.Warning) {
	for _, grant := range g.unconfirmed(source, a) {
		warnings = append(warnings, view.Warning{Short: "widens the sandbox", Long: fmt.Sprintf("It asks for %s", grant)})
	}
	return warnings
}

// record takes what the source asks for as confirmed, in place of what it asked for before.
func (g *Grants) record(source string, a bundle.Access) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, _ := g.table.Get(source)
	row := granted{source, a.Asked, slices.Clone(old.Masked)}
	for _, value := range a.EnvVars {
		if !slices.Contains(row.Masked, value) {
			row.Masked = append(row.Masked, value)
		}
	}
	if slices.Equal(row.Confirmed, old.Confirmed) && len(row.Masked) == len(old.Masked) {
		return nil
	}
	return g.host.DB.Commit(g.table.Put(source, row))
}

// forget returns the changes that take back every confirmation.
func (g *Grants) forget() (changes []state.Change) {
	for row := range g.table.All() {
		changes = append(changes, g.table.Put(row.Source, granted{Source: row.Source, Masked: row.Masked}))
	}
	return changes
}

func (g *Grants) masks() (parts []string) {
	for row := range g.table.All() {
		for _, value := range row.Masked {
			parts = append(parts, mask.Lines(value)...)
		}
	}
	return parts
}

// TrialAccess is EngineAccess with this home's stored secrets.
func (g *Grants) TrialAccess(source string, a bundle.Access) (engine.Access, error) {
	access := EngineAccess(source, a)
	for _, name := range a.Secrets {
		secret, err := g.host.Secret(name)
		if err != nil {
			return engine.Access{}, err
		}
		access.Secrets[name] = secret
	}
	return access, nil
}

// EngineAccess gives the engine all of a bundle's access but its stored secrets.
func EngineAccess(source string, a bundle.Access) engine.Access {
	access := engine.Access{
		Network: a.Network, Data: a.Data, Source: bundle.Root(source), Python: a.Python, Imports: a.Imports,
		Secrets: map[string]keys.Secret{}, EnvVars: map[string]keys.Secret{},
	}
	for _, place := range a.InPlace {
		access.InPlace = append(access.InPlace, engine.InPlace(place))
	}
	for name, value := range a.EnvVars {
		access.EnvVars[name] = keys.NewSecret(value)
	}
	return access
}
