package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"glados-agent/audit"
	"glados-agent/tui/ui"
)

// logTab shows a window on the whole audit log, and moves it as the cursor nears either end.
type logTab struct {
	baseScreen
	c      *console
	filter audit.Filter
	list   ui.List

	window    audit.Page
	loaded    bool
	following bool
	atEnd     bool // the window reached the log's end when it was last read
	err       error
	reading   context.CancelFunc // set while a read is under way
	again     bool               // the log changed during that read

	chain     string // the verdict on the chain, drawn
	verifying bool
}

const (
	logPage   = 200
	logWindow = 5 * logPage
)

func newLogTab(c *console) *logTab { return &logTab{c: c, following: true} }

func (l *logTab) refresh() tea.Cmd {
	l.atEnd = false
	if l.chain == "" {
		return tea.Batch(l.verify(), l.extend())
	}
	return l.extend()
}

func (l *logTab) verify() tea.Cmd {
	if l.verifying {
		return nil
	}
	c := l.c
	l.verifying, l.chain = true, "checking the chain…"
	return async(func() (audit.Report, error) { return c.broker.Gate.VerifyLog(c.ctx) }, func(report audit.Report, err error) tea.Cmd {
		l.verifying, l.chain = false, c.mark(success, "chain holds to #"+humanize.Comma(int64(report.Head.Seq)))
		if err != nil {
			// Never a page: this comes unasked, and must not take the keyboard.
			l.chain, c.notice = c.mark(failure, "chain broken (v)"), notice{err.Error(), failure}
		}
		return nil
	})
}

// extend reads more where the cursor is about to need it.
func (l *logTab) extend() tea.Cmd {
	w, filter := l.window, l.filter
	switch {
	case l.reading != nil:
		l.again = true
	case !l.loaded || l.following && !l.atEnd && len(w.Entries) >= logWindow:
		return l.jump(true)
	case !l.following && l.list.Index < logPage/2 && w.Start > 0:
		return l.read(func(ctx context.Context, r *audit.Reader) (audit.Page, error) {
			return r.Before(ctx, w.Start, logPage, filter)
		}, l.prepend)
	case !l.atEnd && l.list.Index >= len(w.Entries)-logPage/2:
		return l.read(func(ctx context.Context, r *audit.Reader) (audit.Page, error) {
			return r.After(ctx, w.End, logPage, filter)
		}, l.append)
	}
	return nil
}

// jump replaces the window with the log's last page, and follows, or with its first.
func (l *logTab) jump(toEnd bool) tea.Cmd {
	filter := l.filter
	l.following = toEnd
	return l.read(func(ctx context.Context, r *audit.Reader) (audit.Page, error) {
		if toEnd {
			return r.Before(ctx, audit.End, logPage, filter)
		}
		return r.After(ctx, 0, logPage, filter)
	}, func(p audit.Page) { l.window, l.loaded, l.atEnd, l.list.Index = p, true, toEnd, 0 })
}

func (l *logTab) prepend(p audit.Page) {
	w := &l.window
	w.Entries, w.Start = append(p.Entries, w.Entries...), p.Start
	l.list.Index += len(p.Entries)
	if len(w.Entries) > logWindow {
		w.End, w.Entries, l.atEnd = w.Entries[logWindow].Offset, w.Entries[:logWindow], false
	}
}

func (l *logTab) append(p audit.Page) {
	w := &l.window
	w.Entries, w.End, l.atEnd = append(w.Entries, p.Entries...), p.End, len(p.Entries) < logPage
	if over := len(w.Entries) - logWindow; over > 0 {
		w.Entries, w.Start = slices.Clone(w.Entries[over:]), w.Entries[over].Offset
		l.list.Index -= over
	}
}

// read replaces any read under way.
func (l *logTab) read(read func(context.Context, *audit.Reader) (audit.Page, error), take func(audit.Page)) tea.Cmd {
	if l.reading != nil {
		l.reading()
	}
	ctx, cancel := context.WithCancel(l.c.ctx)
	l.reading, l.again = cancel, false
	return async(func() (audit.Page, error) {
		r, err := audit.OpenReader(string(l.c.opts.Home))
		if err != nil {
			return audit.Page{}, err
		}
		return read(ctx, r)
	}, func(p audit.Page, err error) tea.Cmd {
		if ctx.Err() != nil {
			return nil
		}
		cancel()
		if l.reading, l.err = nil, err; err != nil {
			return nil
		}
		take(p)
		if l.atEnd = l.atEnd && !l.again; l.following {
			l.list.Select(len(l.window.Entries), len(l.window.Entries))
		}
		return l.extend()
	})
}

func (l *logTab) setFilter(f audit.Filter) tea.Cmd {
	l.filter, l.window, l.loaded = f, audit.Page{}, false
	return l.jump(true)
}

func (l *logTab) keys() ui.Keys {
	c, n := l.c, len(l.window.Entries)
	var selected audit.Record
	if n > 0 {
		selected = l.window.Entries[min(l.list.Index, n-1)].Record
	}
	filterKey := func(key, help, title, hint string, field func(*audit.Filter) *string) ui.Key {
		return ui.Bind(key, help, func() tea.Cmd {
			f := l.filter
			return c.prompt(title, hint, *field(&f), "filter", func(text string) tea.Cmd {
				*field(&f) = text
				return l.setFilter(f)
			})
		})
	}
	keys := ui.Keys{
		filterKey("/", "search", "Search", "any text; empty for all", func(f *audit.Filter) *string { return &f.Text }),
		filterKey("a", "agent", "Only this agent", "its exact name; empty for all", func(f *audit.Filter) *string { return &f.Agent }),
		filterKey("t", "action", "Only this action", "such as release or read_artifact; empty for all", func(f *audit.Filter) *string { return &f.Action }),
		ui.Bind("f", "result", func() tea.Cmd {
			f, order := l.filter, []audit.Result{"", audit.Failure, audit.Success, audit.Pending}
			f.Result = order[(slices.Index(order, f.Result)+1)%len(order)]
			return l.setFilter(f)
		}),
		ui.Bind("end G", "follow", func() tea.Cmd { return l.jump(true) }).As("G"),
		ui.Bind("home g", "oldest", func() tea.Cmd { return l.jump(false) }).As("g").HelpOnly(),
		ui.Bind("v", "verify", l.verify),
	}
	if l.filter != (audit.Filter{}) {
		keys = slices.Insert(keys, 0, ui.Bind("esc", "clear filters", func() tea.Cmd { return l.setFilter(audit.Filter{}) }))
	}
	if n > 0 {
		keys = append(keys, ui.Bind("enter", "details", func() tea.Cmd {
			return c.show(fmt.Sprint("Record ", selected.Seq), func(w, _ int) []string { return c.theme.Facts(recordFacts(selected, c.opts.Terminal.Zone), w) })
		}))
	}
	for _, k := range l.list.Keys(n) {
		move := k.Do
		k.Do = func() tea.Cmd {
			move()
			l.following = l.atEnd && l.list.Index == n-1
			return l.extend()
		}
		keys = append(keys, k)
	}
	return keys
}

func (l *logTab) render(w, h int) []string {
	c, entries := l.c, l.window.Entries
	title := []string{"Audit log"}
	for _, part := range [][2]string{{"agent ", l.filter.Agent}, {"action ", l.filter.Action}, {"", string(l.filter.Result)}, {"/", l.filter.Text}} {
		if part[1] != "" {
			title = append(title, part[0]+part[1])
		}
	}
	if l.following {
		title = append(title, "following")
	}
	lines := []string{c.theme.Rule(c.theme.Strong.Render(ui.Safe(strings.Join(title, " · "), w)), l.chain, w)}
	switch {
	case l.err != nil:
		return append(lines, c.marked(failure, l.err.Error(), w)...)
	case !l.loaded:
		return append(lines, c.theme.Empty("Reading the log…", "", w, h-1)...)
	case len(entries) == 0:
		return append(lines, c.theme.Empty("No record matches.", "esc clears the filters.", w, h-1)...)
	}
	seqWidth := len(fmt.Sprint(entries[len(entries)-1].Seq))
	return append(lines, l.list.Render(c.theme, len(entries), w, h-1, func(i int) string {
		return c.theme.Faint.Render(fmt.Sprintf("%*d ", seqWidth, entries[i].Seq)) + c.recordLine(entries[i].Record, w-ui.Gutter-seqWidth-1)
	})...)
}
