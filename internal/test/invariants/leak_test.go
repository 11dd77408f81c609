package invariants

import (
	"path/filepath"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/test/stocktest"
)

func TestTheWholeJobLeaksNothing(t *testing.T) {
	onEachBackEnd(t, everyBackEnd, func(t *testing.T, kind sweeps.ServerKind) {
		d := newDesk(t, newBackEnd(t, kind, nil))
		if kind == sweeps.Stock {
			d.stock.Set(stocktest.Hostile, true)
		}
		j := d.hold(d.agent.Call)
		d.hunt()
		choose(d.console, "results of "+j.name)
		d.console.Confirm()
		released := d.read(j)

		// The operator's own copy shows that the token was there to be masked.
		exported := d.export(j)
		if !d.token.In([]byte(exported)) {
			t.Errorf("the results never quoted the token: %.200q", exported)
		}
		d.finish()
		d.huntTraces(released)
		d.huntTraces(exported)
	})
}

// export asks for the results again, and returns them as the console exports them.
func (d *desk) export(j *job) string {
	d.agent.Must(sweeps.RequestArtifact, j.values.arguments(d.t, sweeps.RequestArtifact), nil)
	choose(d.console, "results of "+j.name)
	path := filepath.Join(d.t.TempDir(), "mine.csv")
	d.console.Press("e", "ctrl+u")
	d.console.Type(path + "\r")
	d.console.WaitFor("exported")
	return readFile(d.t, path)
}
