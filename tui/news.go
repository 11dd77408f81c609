package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// news remembers what the operator has been told of.
type news struct {
	started   bool
	queued    map[string]bool
	running   map[string]bool
	waiting   map[string]int // on each node
	finished  int            // runs that ended since the operator last pressed a key
	meanwhile string         // what happened while there was no console, until the first key
}

// announceNews rings the bell for a new item or a finished run.
func (c *console) announceNews() tea.Cmd {
	n, ring := &c.news, false
	if !n.started {
		n.waiting = map[string]int{}
	}
	queued, running := map[string]bool{}, map[string]bool{}
	for _, item := range c.queue.items {
		queued[item.ID], ring = true, ring || !n.queued[item.ID]
	}
	for _, node := range c.queue.nodes {
		n.waiting[node.Name], ring = waitingOn(node), ring || waitingOn(node) > n.waiting[node.Name]
	}
	for _, e := range c.queue.running {
		running[e.ID] = true
	}
	for id := range n.running {
		if !running[id] && c.broker.Experiments.Get(id).Status.Ended() {
			n.finished, ring = n.finished+1, true
		}
	}
	ring, n.started, n.queued, n.running = ring && n.started, true, queued, running
	if ring {
		return tea.Raw("\a")
	}
	return nil
}

// title is the terminal's title. It holds no outside text.
func (c *console) title() string {
	var parts []string
	if n := c.queue.waiting(); n > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting", n))
	}
	if n := c.news.finished; n > 0 {
		parts = append(parts, fmt.Sprintf("%d finished", n))
	}
	if parts == nil {
		return "glados-agent"
	}
	return "(" + strings.Join(parts, ", ") + ") glados-agent"
}
