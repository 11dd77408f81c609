package bench

import (
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"glados-agent/internal/test/testkit"
)

// console is the console on a pseudo-terminal of 120x40.
type console struct {
	*testkit.Terminal
	process               // the broker
	started time.Duration // from the start of the process to its first screen
}

func (f fixture) console(flags ...string) console {
	cmd, began := f.Command(append(flags, "--listen", "127.0.0.1:0")...), time.Now()
	t := testkit.StartTerminal(f.b, cmd, 120, 40)
	t.WaitFor("Audit stream")
	return console{t, process{f.b, f.BrokerPID()}, t.Drawn().Sub(began)}
}

func (c console) quit() {
	c.Press("ctrl+c")
	if c.Wait() != 0 {
		c.b.Fatal(c.Screen())
	}
}

// press returns the time from a key to the output that leaves the screen as done wants it.
func (c console) press(key string, done func(screen string) bool) time.Duration {
	time.Sleep(rand.N(17 * time.Millisecond)) // a key comes at any moment of a frame
	began := time.Now()
	c.Press(key)
	c.WaitUntil("the answer to "+key, done)
	return c.Drawn().Sub(began)
}

// until is press, for a screen that matches the pattern.
func (c console) until(key, pattern string) time.Duration {
	return c.press(key, regexp.MustCompile(pattern).MatchString)
}

// keyToFrame is the time within which 95% of the presses of a key change the screen.
func (c console) keyToFrame(key string) time.Duration {
	return sample(func() time.Duration {
		c.waitQuiet(10 * time.Millisecond)
		before := c.Screen()
		return c.press(key, func(screen string) bool { return screen != before })
	}).quantile(80, 0.95)
}

// waitQuiet waits until nothing has been drawn for a while.
func (c console) waitQuiet(quiet time.Duration) {
	c.WaitUntil("the screen to stop changing", func(string) bool { return time.Since(c.Drawn()) > quiet })
}

func (c console) reportIdleMemory(when string) {
	time.Sleep(3 * time.Second)
	reportLimit("Idle console's memory, "+when, mib(c.residentMiB()), mib(60))
}

// BenchmarkIdle has a vault of the real cost, so scrypt takes its 256 MiB.
func BenchmarkIdle(b *testing.B) {
	const watch = 10 * time.Second
	s := newFixture(b)
	s.useDefaultScryptCost()
	c := s.console("--stage", addNums)
	s.agent().upload()
	c.reportIdleMemory("new home")
	before := c.cpu()
	time.Sleep(watch)
	reportLimit("Idle console's share of a core", amount(100*(c.cpu()-before).Seconds()/watch.Seconds(), "%"), amount(1, "%"))
}
