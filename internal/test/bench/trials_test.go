package bench

import (
	"regexp"
	"testing"
	"time"
)

var shownTrial = regexp.MustCompile(`─ Trial \d+ `)

// BenchmarkTrials times the move to the next trial, until that trial's pane is drawn. The rest of the screen may change by itself.
func BenchmarkTrials(b *testing.B) {
	const trials = 10_000
	s := newFixture(b)
	c, agent := s.console(s.unlimited("--stage", source(b, trials))...), s.agent()
	id := agent.submit(agent.upload())
	agent.startExperiment(id)
	c.until("2", "Progress")
	c.until("enter", `─ 1/[\d,]{3,} ─`)
	c.Press("pgdown")
	move := func(key string) figure {
		return took(sample(func() time.Duration {
			before := shownTrial.FindString(c.Screen())
			return c.press(key, func(screen string) bool { return shownTrial.FindString(screen) != before })
		}).quantile(80, 0.95))
	}
	reportLimit("Trials: key to frame, while 10,000 stream in", move("j"), took(16*time.Millisecond))
	for done := false; !done; {
		reply := agent.call("get_experiment", `{"experiment_id":%q,"wait_seconds":20}`, id)
		done = regexp.MustCompile("COMPLETED").Match(reply)
	}
	c.WaitFor("/10,000 ─")
	c.waitIdle()
	reportLimit("Trials: key to frame, with 10,000 listed", move("j"), took(16*time.Millisecond))
	reportLimit("Trials: key to frame, sorting 10,000", took(c.keyToFrame("s")), took(16*time.Millisecond))
}
