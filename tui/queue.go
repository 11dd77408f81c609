package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// queueTab is the first screen: what waits for the operator, above the live audit stream.
type queueTab struct {
	still
	c       *console
	items   []facade.Item
	running []facade.Experiment
	cursor  cursor
	marked  []string // ids, for denying in bulk
	demo    []string
}

func (q *queueTab) reload() {
	follow(&q.cursor, &q.items, q.c.op.Queue(), func(item facade.Item) string { return item.ID })
	q.marked = slices.DeleteFunc(q.marked, func(id string) bool {
		_, waits := findItem(q.items, id)
		return !waits
	})
	q.running = q.c.op.Running()
}

func findItem(items []facade.Item, id string) (facade.Item, bool) {
	if i := slices.IndexFunc(items, func(item facade.Item) bool { return item.ID == id }); i >= 0 {
		return items[i], true
	}
	return facade.Item{}, false
}

func (q *queueTab) keys() ui.Keys {
	if len(q.items) == 0 {
		return nil
	}
	c, item := q.c, q.items[q.cursor.Index]
	keys := ui.Keys{ui.Bind("enter", "open", func() tea.Cmd { return q.open(item, false) })}
	switch item.Kind {
	case facade.ArtifactItem:
		keys = append(keys, ui.Bind("r", "release", func() tea.Cmd { return q.open(item, true) }))
	case facade.UnsettledItem:
	default:
		keys = append(keys, ui.Bind("r", "approve", func() tea.Cmd { return q.open(item, true) }))
	}
	denying := slices.Clone(q.marked)
	if len(denying) == 0 {
		denying = []string{item.ID}
	}
	if len(q.marked) > 0 || item.Kind != facade.UnsettledItem && item.Kind != facade.RepairItem {
		keys = append(keys, ui.Bind("d", "deny", func() tea.Cmd { return c.deny(denying...) }))
	}
	if item.Kind == facade.ArtifactItem {
		keys = append(keys, ui.Bind("e", "export", func() tea.Cmd { return c.export(item.ID) }))
	}
	return slices.Concat(keys, ui.Keys{
		ui.Act("space", "mark to deny", func() { q.toggle(item.ID); q.cursor.Select(q.cursor.Index+1, len(q.items)) }),
		ui.Act("a", "mark all of this agent", func() { q.markAgent(item.Agent) }).HelpOnly(),
	}, q.cursor.Keys(len(q.items)))
}

func (q *queueTab) toggle(id string) {
	if i := slices.Index(q.marked, id); i >= 0 {
		q.marked = slices.Delete(q.marked, i, i+1)
	} else {
		q.marked = append(q.marked, id)
	}
}

// markAgent marks the agent's items, or clears the marks if they all are.
func (q *queueTab) markAgent(agent string) {
	before := len(q.marked)
	for _, item := range q.items {
		if item.Agent == agent && !slices.Contains(q.marked, item.ID) {
			q.marked = append(q.marked, item.ID)
		}
	}
	if len(q.marked) == before {
		q.marked = nil
	}
}

// open shows an item, or with toToken goes straight to the screen that asks for its token.
func (q *queueTab) open(item facade.Item, toToken bool) tea.Cmd {
	c := q.c
	switch {
	case item.Kind == facade.UnsettledItem:
		return q.settle(item)
	case item.Kind != facade.ArtifactItem:
		return c.confirm(confirmOptions{itemID: item.ID, toToken: toToken}, func(context.Context) (*facade.Confirmation, error) { return c.op.Open(item.ID) })
	case item.Transfer != nil:
		return load(c, "waiting for it to arrive", func(ctx context.Context) (facade.Item, error) { return q.arrival(ctx, item.ID) },
			func(item facade.Item) tea.Cmd { return q.open(item, toToken) })
	case item.Stalled:
		return c.ask("Fetch it now?", "It did not arrive: held_mib had no room for it, or glados-agent was stopped. The agent only sees that it is held.", func() tea.Cmd {
			return c.do("fetching", func(ctx context.Context) error { return c.op.Refetch(ctx, item.ID) }, c.saying("fetched"))
		})
	case toToken:
		return c.release(item.ID, view.Spec{}, time.Now())
	}
	return c.review(item.ID)
}

// arrival returns the item once its download has ended.
func (q *queueTab) arrival(ctx context.Context, id string) (facade.Item, error) {
	for ; ctx.Err() == nil; time.Sleep(changePause) {
		item, waits := findItem(q.c.op.Queue(), id)
		if !waits {
			return item, errors.New("the download failed; the agent can ask again")
		}
		if item.Transfer == nil {
			return item, nil
		}
	}
	return facade.Item{}, ctx.Err()
}

func (q *queueTab) settle(item facade.Item) tea.Cmd {
	c := q.c
	choice := func(key, help string, v facade.Verdict) ui.Key {
		return ui.Bind(key, help, func() tea.Cmd {
			return c.do("settling", func(ctx context.Context) error { return c.op.Settle(ctx, item.ID, v) }, c.saying("settled"))
		})
	}
	choices := []ui.Key{choice("a", "ask the server", facade.AskServer), choice("n", "it never happened", facade.NeverHappened)}
	if item.Start {
		choices = append(choices, choice("s", "it started", facade.Happened))
	}
	return c.choose("Settle this request", "It was sent, but no answer came, so it is not sent again. If you say that it never happened, "+
		"the agent may repeat it; on stock GLADOS a second start runs the experiment twice.", choices...)
}

func (c *console) deny(ids ...string) tea.Cmd {
	title := fmt.Sprintf("Deny %d items", len(ids))
	if len(ids) == 1 { // it need not be the one under the cursor
		item, _ := findItem(c.queue.items, ids[0])
		title = "Deny " + ui.Safe(item.Title, c.w)
	}
	return c.prompt(title, "a note for the agent (optional)", "", "deny", func(note string) tea.Cmd {
		return c.do("denying", func(context.Context) error { return c.op.Deny(ids, note) }, func() tea.Cmd { return c.back("denied") })
	})
}

func (q *queueTab) render(w, h int) []string {
	c := q.c
	lines := q.renderQueue(w, min(max(len(q.items)+2, h/4), h*2/5))
	for _, e := range q.running[:min(len(q.running), h/7)] {
		lines = append(lines, "  "+ui.Fit(ui.Safe(e.Name, w), min(w/3, 30))+" "+c.progress(e, min(w/4, 30))+"  "+c.theme.Faint.Render(c.timeLeft(e)))
	}
	if c.opts.Demo != nil {
		lines = append(lines, q.renderDemo(w, (h-len(lines))*3/5)...)
	}
	lines = append(lines, c.rule("Audit stream", "live", w))
	for _, r := range q.stream(max(h-len(lines), 0)) {
		lines = append(lines, "  "+c.recordLine(r, w-ui.Gutter))
	}
	return lines
}

// stream returns the last n records, less the intents whose outcome has come. The Log tab has those too.
func (q *queueTab) stream(n int) []audit.Record {
	records, ended := q.c.op.Recent(2*n), map[string]bool{}
	for _, r := range records {
		ended[r.EventID] = r.Result != audit.Pending
	}
	records = slices.DeleteFunc(records, func(r audit.Record) bool { return r.Result == audit.Pending && ended[r.EventID] })
	return records[max(len(records)-n, 0):]
}

func (q *queueTab) renderQueue(w, h int) []string {
	c := q.c
	if len(q.items) == 0 {
		next := "In another pane, start an agent: glados-agent confine -- claude"
		switch {
		case c.opts.Demo != nil || len(q.running) > 0:
			next = "Requests for results appear here."
		case len(c.op.Bundles()) == 0:
			next = "Stage an experiment first: glados-agent stage PATH"
		}
		return append([]string{c.rule("Waiting for you", "", w)}, c.theme.Empty("Nothing waits for you.", next, w, h-1)...)
	}
	position := q.cursor.Position(len(q.items))
	if len(q.marked) > 0 {
		position = fmt.Sprintf("%d marked · %s", len(q.marked), position)
	}
	lines := append([]string{c.rule("Waiting for you", position, w)},
		q.cursor.Render(c.theme, len(q.items), w, h-2, func(i int) string { return q.row(q.items[i], w-ui.Gutter) })...)
	if reason := q.items[q.cursor.Index].Reason; reason != "" {
		lines = append(lines, indent(c.theme.Quote(reason, w-ui.Gutter, 1))...)
	}
	return ui.Fill(lines, h)
}

func (q *queueTab) row(item facade.Item, w int) string {
	c := q.c
	left := ui.Fit(string(item.Kind), 9) + " "
	if slices.Contains(q.marked, item.ID) {
		left = ui.Fit(c.mark(failure, "deny"), 9) + " "
	}
	if item.Agent != "" {
		left += c.theme.Accent.Render(ui.Safe(item.Agent, 12)) + "  "
	}
	var flags []string
	for _, warning := range item.Warnings {
		flags = append(flags, warning.Short)
	}
	var right string
	switch {
	case item.Transfer != nil:
		right = c.transfer(*item.Transfer)
	case item.Stalled:
		right = c.mark(warning, "not fetched")
	case item.Kind == facade.RepairItem:
		right = c.mark(failure, "error")
	case flags != nil:
		right = c.mark(warning, ui.Safe("warning: "+strings.Join(flags, ", "), w/2))
	default:
		right = c.theme.Faint.Render(clock(item.At))
	}
	return ui.Spread(left+ui.Safe(item.Title, w), right, w)
}

// clock gives a time of today as a time, and an earlier one as a date.
func clock(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("06-01-02")
}
