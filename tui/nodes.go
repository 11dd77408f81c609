package tui

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/facade/nodes"
	"glados-agent/internal/visible"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

// Nodes is what the console needs of nodes.Module.
type Nodes interface {
	List() []nodes.Status
	Add(ctx context.Context, n nodes.Node, env []string, o nodes.Operator) (nodes.Status, error)
}

// nodeItem is a row of the queue that stands for another machine's queue.
const nodeItem facade.ItemKind = "node"

func (c *console) nodes() []nodes.Status {
	if c.broker.Nodes == nil {
		return nil
	}
	return c.broker.Nodes.List()
}

func nodeItems(all []nodes.Status) (items []facade.Item) {
	for _, n := range all {
		items = append(items, facade.Item{ID: "node " + n.Name, Kind: nodeItem, Title: n.Name + " · " + n.Destination, Detail: n.Detail})
	}
	return items
}

func (q *queueTab) node(item facade.Item) (nodes.Status, bool) {
	for _, n := range q.nodes {
		if item.Kind == nodeItem && item.ID == "node "+n.Name {
			return n, true
		}
	}
	return nodes.Status{}, false
}

// waiting counts what waits for the operator, here and on the nodes.
func (q *queueTab) waiting() int {
	count := len(q.items) - len(q.nodes)
	for _, n := range q.nodes {
		count += waitingOn(n)
	}
	return count
}

func waitingOn(n nodes.Status) int {
	if n.State == nodes.NeedsSignIn || n.State == nodes.Unpaired {
		return 1
	}
	return min(n.Waiting, 9999)
}

// agentRoom is the room for an agent's name in the queue. Another machine's needs more, so that the machine shows.
func agentRoom(agent string) int {
	if keys.MachineOf(agent) != "" {
		return 28
	}
	return 12
}

func (c *console) nodeState(n nodes.Status) string {
	switch {
	case n.State == nodes.Connecting:
		return c.theme.Faint.Render(string(n.State))
	case n.State != nodes.Connected:
		return c.mark(failure, string(n.State))
	case n.Waiting > 0:
		return c.mark(success, string(n.State)) + " · " + c.theme.Accent.Render(fmt.Sprintf("%d waiting", waitingOn(n)))
	}
	return c.mark(success, string(n.State)) + c.theme.Faint.Render(" · 0 waiting")
}

func (c *console) nodeKeys(n nodes.Status) ui.Keys {
	signIn := func() tea.Cmd { return c.signIn(n.Node) }
	open := func() tea.Cmd { return c.openNode(n.Node) }
	switch {
	case n.State == nodes.Unpaired || n.State == nodes.Revoked:
		return ui.Keys{ui.Bind("enter", "pair", signIn), ui.Bind("o", "its console", open)}
	case n.State.Linked():
		return ui.Keys{ui.Bind("enter", "its console", open)}
	}
	return ui.Keys{ui.Bind("enter", "sign in", signIn), ui.Bind("o", "its console", open)}
}

// openNode gives the terminal to the node's console, and takes it back when that ends.
func (c *console) openNode(n nodes.Node) tea.Cmd {
	ssh, err := n.ConsoleCommand(c.opts.Terminal.Env.Getenv("SHELL"))
	if err != nil {
		return c.fail(err)
	}
	return tea.Exec(interlude(func() error { return c.opts.Terminal.Exec(ssh) }), func(err error) tea.Msg {
		return resume(func() tea.Cmd {
			if err != nil {
				return tea.Batch(tea.ClearScreen, c.fail(fmt.Errorf("ssh to %s: %w", n.Name, err)))
			}
			return tea.Batch(tea.ClearScreen, c.say("back from "+n.Name))
		})
	})
}

// signInPage shows ssh's remarks and prompts, while it signs in to a node. It is the nodes.Operator for that.
type signInPage struct {
	baseScreen
	c      *console
	node   nodes.Node
	ctx    context.Context
	cancel context.CancelFunc
	steps  chan resume // what the sign-in has the console's goroutine do

	said   string
	field  *ui.Field // nil unless a prompt waits
	answer chan string
}

func (c *console) signIn(n nodes.Node) tea.Cmd {
	p := &signInPage{c: c, node: n, steps: make(chan resume), answer: make(chan string, 1)}
	p.ctx, p.cancel = context.WithCancel(c.ctx)
	add := func() (nodes.Status, error) { return c.broker.Nodes.Add(p.ctx, n, c.opts.Terminal.Env, p) }
	return tea.Batch(c.push(p), p.next, async(add, p.finish))
}

func (p *signInPage) next() tea.Msg {
	select {
	case step := <-p.steps:
		return resume(func() tea.Cmd { return tea.Batch(step(), p.next) })
	case <-p.ctx.Done():
		return nil
	}
}

func (p *signInPage) show(text string, field *ui.Field) {
	select {
	case p.steps <- func() tea.Cmd { p.said, p.field = p.said+text+"\n", field; return nil }:
	case <-p.ctx.Done():
	}
}

// Tell implements nodes.Operator.
func (p *signInPage) Tell(text string) { p.show(text, nil) }

// Ask implements nodes.Operator.
func (p *signInPage) Ask(ctx context.Context, prompt string, hidden bool) (string, error) {
	p.show(prompt, &ui.Field{Secret: hidden})
	select {
	case typed := <-p.answer:
		return typed, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (p *signInPage) finish(s nodes.Status, err error) tea.Cmd {
	c := p.c
	if p.ctx.Err() != nil {
		return nil // the operator has left the page
	}
	switch c.popAll(); {
	case err != nil:
		return tea.Batch(c.fail(err), c.refresh())
	case s.State != nodes.Unpaired && s.State != nodes.Revoked:
		return c.back("signed in to " + s.Name)
	}
	return tea.Batch(c.refresh(), c.choose("Pair with "+s.Name, "Note the code "+s.Code+".\nIn the node's console, open the pairing of @"+s.As+" and type it.",
		ui.Bind("enter", "its console", func() tea.Cmd { return c.openNode(s.Node) })))
}

func (p *signInPage) typing() bool { return true }

func (p *signInPage) close() { p.cancel() }

func (p *signInPage) keys() ui.Keys {
	cancel := ui.Bind("esc", "cancel", p.c.pop)
	if p.field == nil {
		return ui.Keys{cancel}
	}
	return ui.Keys{ui.Act("enter", "answer", func() { p.answer <- p.field.Value(); p.field = nil }), cancel}
}

func (p *signInPage) update(msg tea.Msg) tea.Cmd {
	if p.field != nil {
		p.field.Update(msg)
	}
	return nil
}

func (p *signInPage) render(w, h int) []string {
	t := p.c.theme
	last := t.Faint.Render("  connecting…")
	if p.field != nil {
		last = t.Accent.Render("> ") + p.field.Render(t, "", w-2)
	}
	head := []string{p.c.rule("ssh to "+p.node.Name, p.node.Destination, w), t.Faint.Render("  These are ssh's and the node's words. Never type the vault's passphrase here."), ""}
	said := indent(ui.Wrap(visible.Lines(strings.TrimSpace(p.said)), w-ui.Gutter))
	return append(append(head, said[min(max(len(said)+len(head)+1-h, 0), len(said)):]...), last)
}
