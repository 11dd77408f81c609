package bench

import (
	"testing"
	"time"
)

// leaveRunning opens a console that starts the broker, gives that an item to hold, and quits.
func (f fixture) leaveRunning() process {
	c := f.console("--stage", addNums)
	run(f.b, f.Command("pair"))
	c.WaitFor("Queue (1)")
	c.quit()
	return c.process
}

// BenchmarkJoin leaves scrypt out, with a vault that opens in a millisecond. The start of the process is counted.
func BenchmarkJoin(b *testing.B) {
	f := newFixture(b)
	f.leaveRunning()
	reportLimit("Joining a broker, without scrypt", took(sample(f.timeToConsole).quantile(11, 0.5)), took(100*time.Millisecond))
}

func BenchmarkDetached(b *testing.B) {
	const watch = 10 * time.Second
	f := newFixture(b)
	broker := f.leaveRunning()
	time.Sleep(3 * time.Second)
	reportLimit("Detached idle broker's memory", mib(broker.residentMiB()), mib(60))
	before := broker.cpu()
	time.Sleep(watch)
	reportLimit("Detached idle broker's share of a core", amount(100*(broker.cpu()-before).Seconds()/watch.Seconds(), "%"), amount(1, "%"))
}
