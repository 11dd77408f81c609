package engine

import (
	"bufio"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"glados-agent/internal/glados"
)

// maxFollowed is the most lines that Follow returns.
const maxFollowed = 500

// recentLines keeps the last lines of a log.
type recentLines struct {
	mu    sync.Mutex
	lines []string
}

func (r *recentLines) add(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, strings.Split(strings.TrimSuffix(text, "\n"), "\n")...)
	r.lines = r.lines[max(0, len(r.lines)-maxFollowed):]
}

func (r *recentLines) last(n int) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines[len(r.lines)-min(max(n, 0), len(r.lines)):])
}

// endedTail is the end of the last finished log that was followed, kept because a screen asks at every redraw.
type endedTail struct {
	id     string
	recent *recentLines
}

// Follow returns the latest lines of an experiment's log, for the operator
// alone. While it runs they are in the order of events. The first call after
// its end reads the whole log.
func (e *Engine) Follow(id string, maxLines int) []string {
	if r := e.live(id); r != nil {
		return r.recent.last(maxLines)
	}
	if row, err := e.find(id); err != nil || row.EndedOn == 0 {
		return nil
	}
	e.mu.Lock()
	tail := e.tail
	e.mu.Unlock()
	if tail.id != id {
		tail = endedTail{id, e.readTail(id)}
		e.mu.Lock()
		e.tail = tail
		e.mu.Unlock()
	}
	return tail.recent.last(maxLines)
}

func (e *Engine) readTail(id string) *recentLines {
	recent := &recentLines{}
	log, _, err := e.Download(context.Background(), id, glados.Logs)
	if err == nil {
		defer log.Close()
		lines := bufio.NewScanner(log)
		for lines.Scan() {
			recent.add(lines.Text())
		}
		err = lines.Err()
	}
	if err != nil {
		recent.add("The log cannot be read: " + err.Error())
	}
	return recent
}

// maxFailures bounds what Failures returns, in bytes.
const maxFailures = 32 << 20

// Failures returns the ERROR records of an ended experiment's log, for the operator alone.
func (e *Engine) Failures(id string) string {
	var log strings.Builder
	o, err := e.openOutputs(id)
	if err == nil {
		defer o.close()
		log.WriteString(o.faultRecord())
		err = o.each(func(rec record) error {
			if rec.failed() && log.Len() < maxFailures {
				log.WriteString(rec.endRecords())
			}
			return nil
		})
	}
	if err != nil {
		log.WriteString(logRecord(time.Now().UnixMilli(), levelError, "The log cannot be read: "+err.Error()))
	}
	return log.String()
}
