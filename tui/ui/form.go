package ui

import (
	"cmp"
	"context"
	"errors"
	"os"

	"glados-agent/internal/visible"

	tea "charm.land/bubbletea/v2"
	"charm.land/huh/v2"
)

// Form makes a Huh form in the theme.
func (t *Theme) Form(groups ...*huh.Group) *huh.Form {
	return huh.NewForm(groups...).WithShowHelp(false).WithShowErrors(false).WithTheme(huh.ThemeFunc(func(bool) *huh.Styles {
		s := huh.ThemeBase(true)
		for _, f := range []*huh.FieldStyles{&s.Focused, &s.Blurred} {
			f.Description, f.TextInput.Placeholder = t.Faint.Style, t.Faint.Style
			f.ErrorIndicator = t.Error.SetString(" ✗")
			f.SelectedPrefix = t.Success.SetString("[✓] ")
		}
		s.Focused.Title, s.Group.Title, s.Group.Description = t.Accent.Style, t.Strong.Style, t.Faint.Style
		s.FieldSeparator = s.FieldSeparator.SetString("\n")
		return s
	}))
}

// FormError draws what is wrong with the field that has the focus, if anything.
func (t *Theme) FormError(form *huh.Form) string {
	if err := form.GetFocusedField().Error(); err != nil {
		return t.Error.Render("✗ " + visible.Text(err.Error()))
	}
	return ""
}

// UpdateForm gives a form a message. Huh moves to the next field some time after
// enter, so that keys typed ahead would land in the old one; this moves at once.
func UpdateForm(form *huh.Form, msg tea.Msg) tea.Cmd {
	field := form.GetFocusedField()
	_, cmd := form.Update(msg)
	if key, ok := msg.(tea.KeyPressMsg); !ok || key.Code != tea.KeyEnter || cmd == nil || field.Error() != nil {
		return cmd
	}
	if cmd = form.NextField(); form.GetFocusedField() == field {
		return form.NextGroup()
	}
	return cmd
}

// ErrAborted means that the user left a form unfinished.
var ErrAborted = errors.New("cancelled; nothing was changed")

// RunForm runs a form by itself on a terminal, until it is done or ctx ends.
func RunForm(ctx context.Context, tty *os.File, groups ...*huh.Group) error {
	m := loneForm{theme: DefaultTheme()}
	m.form = m.theme.Form(groups...)
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(tty), tea.WithOutput(tty), tea.WithoutSignalHandler(), tea.WithoutCatchPanics()).Run()
	if m.form.State != huh.StateCompleted && (err == nil || ctx.Err() != nil) {
		return ErrAborted
	}
	return err
}

type loneForm struct {
	theme *Theme
	form  *huh.Form
}

func (m loneForm) Init() tea.Cmd { return tea.Batch(tea.RequestBackgroundColor, m.form.Init()) }

func (m loneForm) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.BackgroundColorMsg:
		m.theme.Adapt(msg)
	case tea.WindowSizeMsg:
		if msg.Width == 0 || msg.Height == 0 {
			return m, nil
		}
	}
	cmd := UpdateForm(m.form, msg)
	if m.form.State != huh.StateNormal {
		return m, tea.Quit
	}
	return m, cmd
}

func (m loneForm) View() tea.View {
	if m.form.State != huh.StateNormal {
		return tea.NewView("")
	}
	return tea.NewView(m.form.View() + "\n" + cmp.Or(m.theme.FormError(m.form), m.theme.Faint.Render("enter goes on; ctrl+c cancels")))
}
