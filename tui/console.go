// Package tui is the operator's console. It decides nothing: every act goes
// through a Broker. This file is the root, which only routes; each screen has a file of its own.
package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/home"
	"glados-agent/tui/ui"
)

// Options is what the console shows beside the broker's state.
type Options struct {
	Terminal Terminal
	Home     home.Dir
	// HTTP is the address of /mcp, or empty if it is off.
	HTTP string
	// Notices are shown at the start.
	Notices []string
	// Absence is when the last console left. If it is zero, nothing is said of the time since.
	Absence Absence
	// Work says what the broker would go on with after the console, if anything, and Stop stops it. Both are nil if it ends with the console.
	Work func() string
	Stop func()
	// Demo, if not nil, carries the lines of the demo's scripted agent.
	Demo <-chan string
}

// Run shows the console until the operator quits, the terminal goes or ctx ends. Its tokens and Full grants end with it.
func Run(ctx context.Context, b Broker, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	agents := grantsEndWith{b.Agents, ctx}
	b.Agents = agents
	c := newConsole(ctx, b, o)
	err := o.Terminal.run(ctx, c)
	cancel()
	c.popAll()
	return errors.Join(err, agents.endGrants())
}

// screen is a tab, or a page above one.
type screen interface {
	render(w, h int) []string
	keys() ui.Keys
	// typing reports that a text field has the keyboard: keys that the screen's table lacks go to update.
	typing() bool
	update(tea.Msg) tea.Cmd
	// refresh is called when the screen comes into view, and when the broker's state changes while it is.
	refresh() tea.Cmd
	close()
}

// baseScreen is embedded by screens for what they do not need.
type baseScreen struct{}

func (baseScreen) typing() bool           { return false }
func (baseScreen) update(tea.Msg) tea.Cmd { return nil }
func (baseScreen) refresh() tea.Cmd       { return nil }
func (baseScreen) close()                 {}

type console struct {
	ctx    context.Context
	broker Broker
	opts   Options
	theme  *ui.Theme
	w, h   int

	tabs   []screen
	active int
	pages  []screen // above the active tab

	status  facade.Status
	backend sweeps.Status
	queue   *queueTab
	news    news
	notice  notice
	task    *task
	layout  layout

	opened  time.Time
	resumed map[string]milestone // by experiment id

	bundleNames map[string]string // by id; nil until it is needed after a change
}

func newConsole(ctx context.Context, b Broker, o Options) *console {
	c := &console{ctx: ctx, broker: b, opts: o, theme: ui.NewTheme(true, o.Terminal.Env.Getenv("NO_COLOR") == ""), opened: time.Now(), resumed: map[string]milestone{}}
	c.opts.Terminal.Zone = cmp.Or(o.Terminal.Zone, time.Local)
	b.Experiments.Watch()
	c.noteAbsence(o.Absence)
	c.queue = &queueTab{c: c}
	c.tabs = []screen{c.queue, &experimentsTab{c: c}, &bundlesTab{c: c}, &agentsTab{c: c}, newLogTab(c)}
	if len(o.Notices) > 0 {
		c.notice = notice{strings.Join(o.Notices, "\n"), warning}
	}
	return c
}

type changedMsg struct{}

func (c *console) Init() tea.Cmd {
	return c.guard(tea.Batch(tea.RequestBackgroundColor, c.refresh(), c.awaitChange(0), c.queue.awaitDemo()))
}

// changePause spaces out redrawing, so that a flood of calls cannot starve the keyboard.
const changePause = 100 * time.Millisecond

func (c *console) awaitChange(pause time.Duration) tea.Cmd {
	return func() tea.Msg {
		if time.Sleep(pause); c.ctx.Err() != nil {
			return nil // the change is the next console's
		}
		select {
		case <-c.broker.Gate.Changes():
			return changedMsg{}
		case <-c.ctx.Done():
			return nil
		}
	}
}

func (c *console) refresh() tea.Cmd {
	c.status, c.backend = c.broker.Gate.Status(), c.broker.Logins.Status()
	c.bundleNames = nil
	c.addResourcesTab()
	c.queue.reload()
	c.noteResumed()
	return tea.Batch(c.announceNews(), c.top().refresh())
}

func (c *console) route(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case changedMsg:
		return tea.Batch(c.refresh(), c.awaitChange(changePause))
	case resume:
		return msg()
	case tea.BackgroundColorMsg:
		c.theme.Adapt(msg)
	case tea.WindowSizeMsg:
		c.w, c.h = msg.Width, msg.Height
		if len(c.pages) == 0 {
			return c.top().refresh() // it may have room for more
		}
	case tea.KeyboardEnhancementsMsg:
		c.layout.canReport = msg.SupportsKeyDisambiguation()
	case tea.KeyPressMsg:
		if isModifier(msg) {
			return nil
		}
		return c.press(msg)
	case tea.PasteMsg:
		if c.task != nil || !c.top().typing() {
			return nil
		}
		return c.top().update(msg)
	}
	// A page's own messages reach it while it is covered too.
	var cmds []tea.Cmd
	for _, page := range c.pages {
		cmds = append(cmds, page.update(msg))
	}
	return tea.Batch(cmds...)
}

func (c *console) press(key tea.KeyPressMsg) tea.Cmd {
	if onLatinLayout(key).String() == "ctrl+z" {
		return redrawAfter(c.opts.Terminal.Suspend)
	}
	if c.task != nil {
		return c.task.press(key)
	}
	c.notice, c.news.finished, c.news.meanwhile = notice{}, 0, ""
	if cmd, handled := c.keys().Handle(onLatinLayout(key)); handled {
		return cmd
	}
	if !c.top().typing() && isOtherScript(key) && key.BaseCode == 0 {
		return c.warn(c.layout.hint())
	}
	return c.top().update(key)
}

// keys is the keys that work now: the screen's own, then the root's.
func (c *console) keys() ui.Keys {
	keys := append(c.top().keys(), ui.Bind("ctrl+c", "", func() tea.Cmd { return tea.Quit }))
	if c.top().typing() {
		return keys
	}
	if len(c.pages) > 0 {
		return append(keys, ui.Bind("esc q", "back", c.pop), ui.Bind("?", "keys", c.showHelp))
	}
	for i := range c.tabs {
		keys = append(keys, ui.Bind(string(rune('1'+i)), "", func() tea.Cmd { return c.showTab(i) }))
	}
	return append(keys,
		ui.Bind("tab", "next tab", func() tea.Cmd { return c.showTab(c.active + 1) }).As(fmt.Sprint("tab 1-", len(c.tabs))),
		ui.Bind("shift+tab", "", func() tea.Cmd { return c.showTab(c.active - 1) }),
		ui.Bind("esc", "", func() tea.Cmd { return c.showTab(0) }),
		ui.Bind("P", "policy", c.editPolicy).HelpOnly(),
		ui.Bind("L", "log in or out", c.account).HelpOnly(),
		ui.Bind("S", "status in full", c.showStatus).HelpOnly(),
		ui.Bind("q", "quit", c.quit), ui.Bind("?", "keys", c.showHelp))
}

func (c *console) top() screen {
	if len(c.pages) > 0 {
		return c.pages[len(c.pages)-1]
	}
	return c.tabs[c.active]
}

func (c *console) showTab(i int) tea.Cmd {
	c.active = (i + len(c.tabs)) % len(c.tabs)
	return c.refresh()
}

func (c *console) push(page screen) tea.Cmd {
	c.pages = append(c.pages, page)
	return page.refresh()
}

func (c *console) pop() tea.Cmd {
	if len(c.pages) > 0 {
		page := c.top()
		c.pages = slices.Delete(c.pages, len(c.pages)-1, len(c.pages)) // which lets go of it
		page.close()
	}
	return c.refresh()
}

func (c *console) popAll() {
	pages := c.pages
	c.pages = nil
	for _, page := range pages {
		page.close()
	}
}

// back returns to the tab, with a word on what was done.
func (c *console) back(done string) tea.Cmd {
	c.popAll()
	return tea.Batch(c.say(done), c.refresh())
}
