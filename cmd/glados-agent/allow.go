package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade"
	"glados-agent/handoff"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/visible"
)

// environ is the environment of the operator's process. Nil stands for this one's.
func (a *app) environ() []string {
	if a.session == nil {
		return nil
	}
	return a.session.Env
}

// allowAccess has the operator type a token for what a source asks, unless that is confirmed already.
// A command with no console calls it before it stages or runs the source. Without a terminal it refuses.
func (a *app) allowAccess(b broker, source string, access bundle.Access) error {
	c, err := b.sweeps.Bundles.Grants.Ask(source, access)
	if c == nil {
		return err
	}
	defer c.Close()
	var asked []string
	for _, w := range c.Warnings {
		asked = append(asked, visible.Text(w.Long))
	}
	title := fmt.Sprintf("%s in %s?", c.Title, english.Plural(len(asked), "way", ""))
	for start := time.Now(); ; {
		typed, err := a.ask(relay.Question{Title: title, Description: fmt.Sprintf("%s\nType %s to %s, or nothing to refuse.", strings.Join(asked, "\n"), c.Token(), c.Verb)})
		if err == nil && typed == "" {
			err = errors.New("you refused")
		}
		if err != nil {
			return hint(fmt.Errorf("%s needs your token, and %w:\n%s", source, err, strings.Join(asked, "\n")),
				"confirm it once on a terminal, with this command or in the console")
		}
		err = c.Confirm(typed, facade.Attention{Took: time.Since(start), Shown: 1})
		if !errors.Is(err, handoff.ErrMismatch) {
			return err
		}
	}
}
