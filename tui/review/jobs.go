package review

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/handoff/view"
)

// progressEvery is how often the screen is redrawn while work is running. An idle review has no timer.
const progressEvery = 100 * time.Millisecond

// task is one piece of work in the background.
type task struct {
	label    string // empty if its progress is not shown
	read     atomic.Int64
	total    int64
	cancel   context.CancelFunc
	finished chan func() // takes what to do with the result, on the screen's goroutine
}

// tasks runs a review's work. Messages only wake the review, and results come
// by channel, so one review can never be handed another's.
type tasks struct {
	ctx     context.Context
	stop    context.CancelFunc
	running []*task
	pending []tea.Cmd
	ticking bool
}

type (
	wakeMsg struct{}
	tickMsg struct{}
)

func (ts *tasks) collect(msg tea.Msg) {
	if _, ok := msg.(tickMsg); ok {
		ts.ticking = false
	}
	for _, t := range slices.Clone(ts.running) {
		select {
		case finish := <-t.finished:
			ts.drop(t)
			finish()
		default:
		}
	}
}

func (ts *tasks) drop(t *task) {
	if i := slices.Index(ts.running, t); i >= 0 {
		t.cancel()
		ts.running = slices.Delete(ts.running, i, i+1)
	}
}

func (ts *tasks) commands() tea.Cmd {
	cmds := ts.pending
	ts.pending = nil
	if len(ts.running) > 0 && !ts.ticking && ts.ctx.Err() == nil {
		ts.ticking = true
		cmds = append(cmds, tea.Tick(progressEvery, func(time.Time) tea.Msg { return tickMsg{} }))
	}
	return tea.Batch(cmds...)
}

// job is the result of some work, and what it was asked for.
type job[T any] struct {
	value T
	err   error
	done  bool // value or err is for the latest request
	about any
	task  *task
	then  func() // if set, called once when the result is in
}

func (j *job[T]) ok() bool { return j.done && j.err == nil }

// want starts work, unless the job already has or awaits the result for about.
// The work that it replaces is cancelled. total is the bytes that work will read.
func (j *job[T]) want(ts *tasks, about any, label string, total int64, work func(context.Context) (T, error)) {
	if (j.done || slices.Contains(ts.running, j.task)) && reflect.DeepEqual(j.about, about) {
		return
	}
	ts.drop(j.task)
	ctx, cancel := context.WithCancel(ts.ctx)
	t := &task{label: label, total: total, cancel: cancel, finished: make(chan func(), 1)}
	j.task, j.about, j.done, j.err, j.then = t, about, false, nil, nil
	ts.running = append(ts.running, t)
	ts.pending = append(ts.pending, func() tea.Msg {
		value, err := work(view.WithProgress(ctx, &t.read))
		t.finished <- func() {
			if j.done, j.err = true, err; err != nil {
				value = *new(T)
			}
			if j.value = value; j.then != nil {
				j.then()
			}
		}
		return wakeMsg{}
	})
}

// scan is want for work that reads the open document once.
func scan[T any](m *Model, j *job[T], about any, label string, work func(context.Context, *io.SectionReader) (T, error)) {
	if text := m.doc.text.value; text != nil {
		j.want(&m.tasks, about, label, text.Size(), func(ctx context.Context) (T, error) { return work(ctx, text) })
	}
}
