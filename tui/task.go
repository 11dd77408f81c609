package tui

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/internal/panics"
)

// resume is a message that runs on the console's goroutine, where it may change state.
type resume func() tea.Cmd

// task is something that the operator asked for and is waiting on. Keys typed
// meanwhile are kept for the screen that it leads to.
type task struct {
	label     string
	slow      bool // it has taken long enough to be worth showing
	cancelled bool
	cancel    context.CancelFunc
	ahead     []tea.KeyPressMsg
}

const (
	slowTask = 150 * time.Millisecond
	maxAhead = 64
)

// press keeps a key for later, or once the task is slow, drops it. Esc and ctrl+c then
// cancel the task; a further ctrl+c quits, since not all work can be cancelled.
func (t *task) press(key tea.KeyPressMsg) tea.Cmd {
	if !t.slow && len(t.ahead) < maxAhead {
		t.ahead = append(t.ahead, key)
		return nil
	}
	t.ahead = nil // with a gap in them, the keys could mean something else
	switch name := key.String(); {
	case name == "ctrl+c" && t.cancelled:
		return tea.Quit
	case name == "ctrl+c" || name == "esc":
		t.cancelled = true
		t.cancel()
	}
	return nil
}

// async runs work off the console's goroutine, and then on it.
func async[T any](work func() (T, error), then func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := panics.CatchResult(work)
		return resume(func() tea.Cmd { return then(result, err) })
	}
}

func after(d time.Duration, then resume) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return then })
}

// await runs work as the console's task.
func await[T any](c *console, label string, work func(context.Context) (T, error), then func(T, error) tea.Cmd) tea.Cmd {
	ctx, cancel := context.WithCancel(c.ctx)
	t := &task{label: label, cancel: cancel}
	c.task = t
	return tea.Batch(
		after(slowTask, func() tea.Cmd { t.slow = true; return nil }),
		async(func() (T, error) { return work(ctx) }, func(result T, err error) tea.Cmd {
			c.task = nil
			if err != nil && ctx.Err() != nil {
				err = context.Canceled
			}
			cancel()
			cmds := []tea.Cmd{then(result, err)}
			for _, key := range t.ahead {
				if err == nil {
					cmds = append(cmds, c.press(key))
				}
			}
			return tea.Batch(cmds...)
		}))
}

// load is await for work whose error is simply shown.
func load[T any](c *console, label string, work func(context.Context) (T, error), then func(T) tea.Cmd) tea.Cmd {
	return await(c, label, work, func(result T, err error) tea.Cmd {
		if err != nil {
			return tea.Batch(c.fail(err), c.refresh())
		}
		return then(result)
	})
}

// do is load for an act that has no result.
func (c *console) do(label string, act func(context.Context) error, then resume) tea.Cmd {
	return load(c, label, func(ctx context.Context) (resume, error) { return then, act(ctx) }, func(then resume) tea.Cmd {
		return tea.Batch(then(), c.refresh())
	})
}

// saying is the end of an act that only needs a word.
func (c *console) saying(done string) resume { return func() tea.Cmd { return c.say(done) } }

// Update routes a message. A panic closes the open pages, and leaves the console and the broker running.
func (c *console) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd, err := panics.CatchResult(func() (tea.Cmd, error) { return c.route(msg), nil })
	if err != nil {
		c.recover(err)
		if _, changed := msg.(changedMsg); changed {
			cmd = c.awaitChange(time.Second)
		}
	}
	return c, c.guard(cmd)
}

func (c *console) recover(err error) {
	c.task = nil
	err = errors.Join(err, panics.Catch(func() error { c.popAll(); return nil }))
	c.notice = notice{"internal fault, please report it: " + err.Error(), failure}
}

// guard contains the panics of a command, and of those that it batches.
func (c *console) guard(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() tea.Msg {
		msg, err := panics.CatchResult(func() (tea.Msg, error) { return cmd(), nil })
		if err != nil {
			return resume(func() tea.Cmd { c.recover(err); return nil })
		}
		if batch, ok := msg.(tea.BatchMsg); ok {
			for i := range batch {
				batch[i] = c.guard(batch[i])
			}
		}
		return msg
	}
}
