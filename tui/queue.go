package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/nodes"
	"glados-agent/facade/sweeps"
	"glados-agent/tui/ui"
)

// queueTab is the first screen: what waits for the operator, above the live audit stream.
type queueTab struct {
	baseScreen
	c       *console
	items   []facade.Item // the nodes' rows come last
	nodes   []nodes.Status
	running []sweeps.Experiment
	cursor  cursor
	marked  []string // ids, for denying in bulk
	demo    []string
	called  bool // an agent has been seen to call
}

func (q *queueTab) reload() {
	items, onlyNodes := q.c.broker.Queue.Items(), len(q.items) == len(q.nodes)
	q.nodes = q.c.nodes()
	follow(&q.cursor, &q.items, append(items, nodeItems(q.nodes)...), func(item facade.Item) string { return item.ID })
	if onlyNodes && len(items) > 0 {
		q.cursor.Select(0, len(q.items))
	}
	q.marked = slices.DeleteFunc(q.marked, func(id string) bool {
		_, waits := findItem(q.items, id)
		return !waits
	})
	q.running = q.c.broker.Experiments.Running()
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
	if node, ok := q.node(item); ok {
		return append(c.nodeKeys(node), q.cursor.Keys(len(q.items))...)
	}
	keys := ui.Keys{ui.Bind("enter", "open", func() tea.Cmd { return q.open(item) })}
	reviewable := item.Kind == facade.ArtifactItem && item.Choices == nil
	switch {
	case reviewable:
		keys = append(keys, ui.Bind("r", "release", func() tea.Cmd { return c.release(item.ID, nil, time.Now()) }))
	case item.CanConfirm:
		keys = append(keys, ui.Bind("r", "approve", func() tea.Cmd { return q.confirm(item, true) }))
	}
	if len(q.marked) > 0 {
		keys = append(keys, ui.Bind("d", "deny", func() tea.Cmd { return c.deny(slices.Clone(q.marked)...) }))
	} else if item.CanDeny {
		keys = append(keys, ui.Bind("d", "deny", func() tea.Cmd { return c.deny(item.ID) }))
	}
	if reviewable {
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
		if item.Agent == agent && item.Kind != nodeItem && !slices.Contains(q.marked, item.ID) {
			q.marked = append(q.marked, item.ID)
		}
	}
	if len(q.marked) == before {
		q.marked = nil
	}
}

func (q *queueTab) open(item facade.Item) tea.Cmd {
	switch {
	case item.Choices != nil:
		return q.offerChoices(item)
	case item.CanConfirm:
		return q.confirm(item, false)
	}
	return q.c.review(item.ID)
}

// confirm shows an item's confirmation, with toToken already asking for its token.
func (q *queueTab) confirm(item facade.Item, toToken bool) tea.Cmd {
	o := confirmOptions{toToken: toToken}
	if item.CanDeny {
		o.itemID = item.ID
	}
	return q.c.confirm(o, func(context.Context) (*facade.Confirmation, error) { return q.c.broker.Queue.Open(item.ID) })
}

func (q *queueTab) offerChoices(item facade.Item) tea.Cmd {
	c := q.c
	var keys []ui.Key
	for _, choice := range item.Choices {
		keys = append(keys, ui.Bind(choice.Key, choice.Label, func() tea.Cmd { return c.do(choice.Label, choice.Do, c.saying(choice.Done)) }))
	}
	if item.CanDeny {
		keys = append(keys, ui.Bind("d", "deny", func() tea.Cmd { return c.deny(item.ID) }))
	}
	return c.choose(ui.Safe(cmp.Or(item.Problem, string(item.Kind)), c.w), item.Title+"\n"+item.Question, keys...)
}

func (c *console) deny(ids ...string) tea.Cmd {
	title := fmt.Sprintf("Deny %d items", len(ids))
	if len(ids) == 1 { // it need not be the one under the cursor
		item, _ := findItem(c.queue.items, ids[0])
		title = "Deny " + ui.Safe(item.Title, c.w)
	}
	return c.prompt(title, "a note for the agent (optional)", "", "deny", func(note string) tea.Cmd {
		return c.do("denying", func(context.Context) error { return c.broker.Queue.Deny(ids, note) }, func() tea.Cmd { return c.back("denied") })
	})
}

func (q *queueTab) render(w, h int) []string {
	c := q.c
	lines := q.renderQueue(w, min(max(len(q.items)+q.extraLines(), h/4), h*2/5))
	for _, e := range q.running[:min(len(q.running), h/7)] {
		lines = append(lines, "  "+q.runLine(e, w-ui.Gutter))
		lines = append(lines, c.troubleLines(e.Trouble(), w)...)
		lines = append(lines, c.jobLines(e.Jobs, w, h/5/len(q.running))...)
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

// runLine says how far a run has come, and the best that it has found.
func (q *queueTab) runLine(e sweeps.Experiment, w int) string {
	c, when := q.c, q.c.timeLeft(e)
	if e.Queued {
		when = "queued"
	}
	var nameWidth int
	for _, other := range q.running {
		nameWidth = max(nameWidth, ui.Width(ui.Safe(other.Name, w/4)))
	}
	line := ui.Fit(ui.Safe(e.Name, w), nameWidth) + "  " + c.progress(e, min(w/4, 30)) + "  " + c.theme.Faint.Render(ui.Fit(when, 8))
	if e.Best != nil {
		line += "  " + c.bestLine(e.Best, w-ui.Width(line)-2)
	}
	return line
}

// stream returns the last n records, less the intents whose outcome has come. The Log tab has those too.
func (q *queueTab) stream(n int) []audit.Record {
	records, ended := q.c.broker.Gate.Recent(2*n), map[string]bool{}
	for _, r := range records {
		ended[r.EventID] = r.Result != audit.Pending
	}
	records = slices.DeleteFunc(records, func(r audit.Record) bool { return r.Result == audit.Pending && ended[r.EventID] })
	return records[max(len(records)-n, 0):]
}

// extraLines counts the queue's lines beside its rows: the heading, and the selected item's detail and reason.
func (q *queueTab) extraLines() int {
	if slices.ContainsFunc(q.items, func(item facade.Item) bool { return item.Detail != "" }) {
		return 3
	}
	return 2
}

func (q *queueTab) renderQueue(w, h int) []string {
	c := q.c
	if len(q.items) == 0 {
		next := "In another pane, start an agent: glados-agent confine -- claude"
		switch {
		case c.opts.Demo != nil || len(q.running) > 0 || q.agentHasCalled():
			next = "Requests for results appear here."
		case len(c.broker.Bundles.List()) == 0:
			next = "Stage an experiment first: glados-agent stage PATH"
		}
		return append([]string{c.rule("Waiting for you", "", w)}, c.theme.Empty("Nothing waits for you.", next, w, h-1)...)
	}
	position := q.cursor.Position(len(q.items))
	if len(q.marked) > 0 {
		position = fmt.Sprintf("%d marked · %s", len(q.marked), position)
	}
	lines := append([]string{c.rule("Waiting for you", position, w)},
		q.cursor.Render(c.theme, len(q.items), w, h-q.extraLines(), func(i int) string { return q.row(q.items[i], w-ui.Gutter) })...)
	lines = append(lines, c.troubleLines(q.items[q.cursor.Index].Detail, w)...)
	if reason := q.items[q.cursor.Index].Reason; reason != "" {
		lines = append(lines, indent(c.theme.Quote(reason, w-ui.Gutter, 1))...)
	}
	return ui.Fill(lines, h)
}

func (q *queueTab) agentHasCalled() bool {
	q.called = q.called || slices.ContainsFunc(q.c.broker.Agents.List(), func(a facade.AgentInfo) bool { return a.LastCall != facade.LastCall{} })
	return q.called
}

func (q *queueTab) row(item facade.Item, w int) string {
	c := q.c
	left := ui.Fit(string(item.Kind), 9) + " "
	if slices.Contains(q.marked, item.ID) {
		left = ui.Fit(c.mark(failure, "deny"), 9) + " "
	}
	if item.Agent != "" {
		left += c.theme.Accent.Render(ui.Safe(item.Agent, agentRoom(item.Agent))) + "  "
	}
	var flags []string
	for _, warning := range item.Warnings {
		flags = append(flags, warning.Short)
	}
	var right string
	switch node, isNode := q.node(item); {
	case isNode:
		right = c.nodeState(node)
	case item.Problem != "":
		right = c.mark(failure, ui.Safe(item.Problem, w/2))
	case flags != nil:
		right = c.mark(warning, ui.Safe("warning: "+strings.Join(flags, ", "), w/2))
	default:
		right = c.theme.Faint.Render(c.clock(item.At))
	}
	return ui.Spread(left+ui.Safe(item.Title, w), right, w)
}

// clock gives a time of today as a time, and an earlier one as a date.
func (c *console) clock(t time.Time) string {
	if t = t.In(c.opts.Terminal.Zone); t.Format(time.DateOnly) == time.Now().In(t.Location()).Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("06-01-02")
}
