package testkit

import (
	"fmt"
	"regexp"
	"strings"
)

// WaitUntil waits for a screen that satisfies cond. If there is none in time,
// or the program ends first, it fails the test and shows the screen.
func (t *Terminal) WaitUntil(what string, cond func(screen string) bool) {
	t.tb.Helper()
	var met, exited bool
	poll(func() bool {
		exited = t.hasExited()
		met = cond(t.Screen())
		return met || exited
	})
	switch {
	case met:
	case exited:
		t.tb.Fatalf("the program ended (%v) while waiting for %s; the screen:\n%s", t.cmd.ProcessState, what, t.Screen())
	default:
		t.tb.Fatalf("waited %v for %s; the screen:\n%s", Patience, what, t.Screen())
	}
}

// WaitFor waits until text is on the screen.
func (t *Terminal) WaitFor(text string) {
	t.tb.Helper()
	t.WaitUntil(fmt.Sprintf("%q", text), func(screen string) bool { return strings.Contains(screen, text) })
}

// WaitGone waits until text is not on the screen.
func (t *Terminal) WaitGone(text string) {
	t.tb.Helper()
	t.WaitUntil(fmt.Sprintf("%q to go", text), func(screen string) bool { return !strings.Contains(screen, text) })
}

// WaitMatch waits until the screen matches a regular expression, and returns the match and its groups.
func (t *Terminal) WaitMatch(pattern string) (match []string) {
	t.tb.Helper()
	expression := regexp.MustCompile(pattern)
	t.WaitUntil("/"+pattern+"/", func(screen string) bool {
		match = expression.FindStringSubmatch(screen)
		return match != nil
	})
	return match
}

// Wait waits for the program to end, and returns its exit code, or -1 after a signal.
func (t *Terminal) Wait() int {
	t.tb.Helper()
	t.WaitUntil("the program to end", func(string) bool { return t.hasExited() })
	return t.cmd.ProcessState.ExitCode()
}

func (t *Terminal) hasExited() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}
