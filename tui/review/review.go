// Package review is the screen on which the operator reads an artifact and
// chooses the view of it to release. It releases nothing itself.
package review

import (
	"context"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// Input is an artifact and its circumstances. Any string in it may be outside text.
type Input struct {
	Title         string
	Agent, Reason string    // with no Agent, it is the operator's own copy
	Context       []ui.Fact // bundle, parameters, experiment
	Source        view.Source
	Previous      *view.Source // the last one released to this agent
	Warnings      []view.Warning
	LastSpec      *view.Spec
	Given         []string // what this agent already has
}

// pane is one tab of the review.
type pane interface {
	title() string
	// load starts whatever work the pane's content lacks. It is called on the
	// pane in sight after every message.
	load()
	keys() ui.Keys
	// render returns the pane's lines, and what to say under them on the left and right.
	render(w, h int) (lines []string, detail, position string)
}

// Model is one open review.
type Model struct {
	in    Input
	theme *ui.Theme
	tasks

	spec    view.Spec
	history []view.Spec
	opening job[view.Spec]  // the default view, where it takes reading to know it
	size    job[view.Facts] // of the view

	doc    *document
	files  *filesPane // of an archive
	about  *aboutPane
	active pane

	prompt *prompt
	notice string // until the next key
}

// New opens a review. It reads nothing: the command does.
func New(in Input, theme *ui.Theme) (*Model, tea.Cmd) {
	if in.Source.Kind != view.Results {
		in.Source.Search = view.Search{} // it describes the results alone
	}
	m := &Model{in: in, theme: theme}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.about = &aboutPane{Model: m}
	if in.Source.Kind == view.Archive {
		m.files = &filesPane{Model: m}
	}
	m.spec = m.likelyDefault()
	m.open("", view.Group{})
	return m, m.Update(nil)
}

// Close stops the work in the background.
func (m *Model) Close() { m.stop() }

// Typing reports whether a text field has the keyboard.
func (m *Model) Typing() bool { return m.prompt != nil }

// Update takes a message. Pass it every message that is not a key, also while
// another screen covers the review.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	m.collect(msg)
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		m.notice = ""
		if _, handled := m.keys().Handle(msg); !handled && m.prompt != nil {
			m.prompt.Update(msg)
		}
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.Update(msg)
		}
	}
	m.load()
	return m.commands()
}

// load starts the work that the screen needs. What is in sight goes first, and
// the rest waits until there is a first screen.
func (m *Model) load() {
	d := m.doc
	d.load()
	if !slices.Contains(m.panes(), m.active) {
		m.active = m.panes()[0]
	}
	m.active.load()
	if !d.opened() {
		return
	}
	if d.diff.load(); d.table != nil {
		d.table.load() // also out of sight: it finds a sort that cannot be done
	}
	m.loadDefault()
	spec, src := m.Spec(), m.in.Source
	if member := d.member; member != "" {
		d.warnings.want(&m.tasks, nil, "", 0, func(ctx context.Context) ([]view.Warning, error) { return src.MemberWarnings(ctx, member) })
	}
	if spec.Limit == 0 {
		spec.Sort = view.Sort{} // the order changes no size
	}
	scan(m, &m.size, spec, "", func(ctx context.Context, text *io.SectionReader) (view.Facts, error) {
		if !spec.Group.IsZero() { // text is already grouped
			var err error
			if text, err = src.Text(ctx, spec.Member); err != nil {
				return view.Facts{}, err
			}
		}
		return src.Measure(ctx, text, spec)
	})
}

func (m *Model) panes() []pane {
	var panes []pane
	if m.files != nil {
		panes = append(panes, m.files)
	}
	return append(append(panes, m.doc.panes()...), m.about)
}

func (m *Model) switchPane(by int) {
	panes := m.panes()
	m.active = panes[(slices.Index(panes, m.active)+by+len(panes))%len(panes)]
}

// Keys lists the keys that work now. It has "esc" only when the review
// has a use for it. To run one of its actions is the same as to pass that key to Update.
func (m *Model) Keys() ui.Keys {
	keys := m.keys()
	for i, key := range keys {
		keys[i].Do = func() tea.Cmd {
			m.notice = ""
			key.Do()
			return m.Update(nil)
		}
	}
	return keys
}

func (m *Model) keys() ui.Keys {
	if m.prompt != nil {
		return ui.Keys{
			ui.Act("enter", "apply", m.answer),
			ui.Act("esc", "cancel", func() { m.prompt = nil }),
		}
	}
	keys := ui.Keys{
		ui.Act("tab", "panes", func() { m.switchPane(1) }),
		ui.Act("shift+tab", "", func() { m.switchPane(-1) }),
	}
	keys = slices.Concat(keys, m.rankKeys(), m.active.keys(), m.extraKeys(), m.viewKeys())
	if m.doc.member != "" {
		keys = append(keys, ui.Act("esc", "close member", func() { m.choose(view.Spec{}) }))
	}
	return append(keys,
		ui.Act("D", "go to the diff", func() { m.active = m.doc.diff }).HelpOnly(),
		ui.Act("i", "go to the details", func() { m.active = m.about }).HelpOnly())
}

// prompt is a question on the status line.
type prompt struct {
	ui.Field
	label, hint string
	take        func(answer string) error
}

func (m *Model) ask(label, hint string, take func(answer string) error) {
	m.prompt = &prompt{label: label, hint: hint, take: take}
}

// answer keeps the prompt open, with the cause beside it, if the answer is refused.
func (m *Model) answer() {
	if err := m.prompt.take(strings.TrimSpace(m.prompt.Value())); err != nil {
		m.notice = err.Error()
		return
	}
	m.prompt = nil
}
