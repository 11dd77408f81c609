package tui

import (
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/glados"
)

func TestASlowTaskReplaysNoKeysWithAGapAndCanBeLeft(t *testing.T) {
	cancels, ctrlC := 0, tea.KeyPressMsg{Code: 'c', Mod: tea.ModCtrl}
	work := &task{cancel: func() { cancels++ }}
	if work.press(tea.KeyPressMsg{Code: 'd'}); len(work.ahead) != 1 {
		t.Fatal("a key typed ahead was lost")
	}
	work.slow = true
	if work.press(tea.KeyPressMsg{Code: 'x'}); work.ahead != nil {
		t.Error("keys before a dropped one would be replayed")
	}
	if work.press(ctrlC) != nil || cancels != 1 {
		t.Error("ctrl+c did not just cancel")
	}
	if quit := work.press(ctrlC); quit == nil || quit() != tea.Quit() {
		t.Error("a second ctrl+c did not quit")
	}
}

func TestTimeLeftLeavesOutAPause(t *testing.T) {
	var run sweeps.Experiment
	run.Status, run.StartedOn, run.Current, run.Total = glados.Running, time.Now().Add(-10*time.Hour).UnixMilli(), 10, 20
	for server, want := range map[sweeps.ServerKind]string{sweeps.Embedded: "1s left", sweeps.Stock: "8h left"} {
		c := &console{opened: time.Now(), resumed: map[string]milestone{}, backend: sweeps.Status{Server: server}, queue: &queueTab{running: []sweeps.Experiment{run}}}
		c.noteResumed()
		later := run
		later.Current++
		if got := c.timeLeft(later); got != want {
			t.Errorf("%v: %q, want %q", server, got, want)
		}
	}
}
