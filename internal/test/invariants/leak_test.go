package invariants

import (
	"path/filepath"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/test/stocktest"
)

func TestTheWholeJobLeaksNothing(t *testing.T) {
	forEachBackend(t, allBackends, func(t *testing.T, kind sweeps.ServerKind) {
		e := newConsoleEnv(t, newBackend(t, kind, nil))
		if kind == sweeps.Stock {
			e.stock.Set(stocktest.Hostile, true)
		}
		j := e.runUntilHeld(e.agent.Call)
		e.checkNoLeaks()
		selectNewest(e.console, "results of "+j.name)
		e.console.Confirm()
		released := e.read(j)

		// The operator's own copy shows that the token was there to be masked.
		exported := e.export(j)
		if !e.token.In([]byte(exported)) {
			t.Errorf("the results never quoted the token: %.200q", exported)
		}
		e.finish()
		e.checkNoSizeOrHash(released)
		e.checkNoSizeOrHash(exported)
	})
}

// export asks for the results again, and returns them as the console exports them.
func (e *consoleEnv) export(j *job) string {
	e.agent.Must(sweeps.RequestArtifact, j.values.arguments(e.t, sweeps.RequestArtifact), nil)
	selectNewest(e.console, "results of "+j.name)
	path := filepath.Join(e.t.TempDir(), "mine.csv")
	e.console.Press("e", "ctrl+u")
	e.console.Type(path + "\r")
	e.console.WaitFor("exported")
	return readFile(e.t, path)
}
