package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"
)

// livePause spaces out the reads of what changes all the time.
const livePause = 200 * time.Millisecond

// poller reads for a screen off the console's goroutine, one read at a time.
type poller struct {
	busy  bool
	again bool // it was asked while busy
}

// poll gives take what read returns. After the pause it calls next, if take asks for more or poll was called meanwhile.
func poll[T any](p *poller, pause time.Duration, read func() (T, error), take func(T, error) (more bool, cmd tea.Cmd), next resume) tea.Cmd {
	if p.again = p.busy; p.busy {
		return nil
	}
	p.busy = true
	return async(read, func(result T, err error) tea.Cmd {
		more, cmd := take(result, err)
		return tea.Batch(cmd, after(pause, func() tea.Cmd {
			if p.busy = false; more || p.again {
				return next()
			}
			return nil
		}))
	})
}

// whileShown refreshes a screen, unless it has been left or covered. Coming back into view refreshes it anyway.
func (c *console) whileShown(s screen) resume {
	return func() tea.Cmd {
		if c.top() != s {
			return nil
		}
		return s.refresh()
	}
}
