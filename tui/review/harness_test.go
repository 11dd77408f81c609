package review

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/handoff/view"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// operator drives a review as Bubble Tea does: commands run on goroutines of their own.
type operator struct {
	testing.TB
	*Model
	messages chan tea.Msg
	w, h     int
}

func start(tb testing.TB, in Input) *operator {
	m, cmd := New(in, ui.NewTheme(true, true))
	tb.Cleanup(m.Close)
	o := &operator{TB: tb, Model: m, messages: make(chan tea.Msg, 1024), w: 80, h: 21}
	o.run(cmd)
	return o
}

func open(tb testing.TB, in Input) *operator {
	o := start(tb, in)
	o.settle()
	return o
}

func (o *operator) run(cmd tea.Cmd) {
	if cmd != nil {
		go func() { o.messages <- cmd() }()
	}
}

func (o *operator) until(done func() bool) {
	for !done() {
		msg := <-o.messages
		if batch, ok := msg.(tea.BatchMsg); ok {
			for _, cmd := range batch {
				o.run(cmd)
			}
		} else {
			o.run(o.Update(msg))
		}
	}
}

// settle waits for all work, and draws a frame.
func (o *operator) settle() {
	o.until(func() bool { return len(o.running) == 0 })
	o.Render(o.w, o.h)
}

var keyCodes = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown,
	"left": tea.KeyLeft, "right": tea.KeyRight, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown,
	"home": tea.KeyHome, "end": tea.KeyEnd, "backspace": tea.KeyBackspace,
}

// keyPresses reads a script: a key's name, or else characters to type.
func keyPresses(script string) (keys []tea.KeyPressMsg) {
	for word := range strings.FieldsSeq(script) {
		if code, ok := keyCodes[word]; ok {
			keys = append(keys, tea.KeyPressMsg{Code: code})
			continue
		}
		for _, r := range strings.ReplaceAll(word, "space", " ") {
			keys = append(keys, tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
	return keys
}

func (o *operator) press(script string) *operator {
	for _, key := range keyPresses(script) {
		o.run(o.Update(key))
		o.settle()
	}
	return o
}

// screen returns the frame without its styles, having checked that it keeps to
// its size and holds no control but the theme's own.
func (o *operator) screen() string {
	o.Helper()
	frame := o.Render(o.w, o.h)
	lines := strings.Split(styleCodes.ReplaceAllString(frame, ""), "\n")
	if len(lines) != o.h {
		o.Fatalf("%d lines in a height of %d:\n%s", len(lines), o.h, frame)
	}
	for i, line := range lines {
		if ansi.StringWidth(line) > o.w || !utf8.ValidString(line) || strings.ContainsFunc(line, visible.Hidden) {
			o.Fatalf("too wide or unsafe: %q", line)
		}
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n") + "\n"
}

var styleCodes = regexp.MustCompile("\x1b\\[[0-9;:]*m")

func (o *operator) sees(phrases ...string) *operator {
	o.Helper()
	for _, phrase := range phrases {
		if screen := o.screen(); !strings.Contains(screen, phrase) {
			o.Fatalf("no %q in:\n%s", phrase, screen)
		}
	}
	return o
}

// wouldRelease checks the bytes that the agent would get.
func (o *operator) wouldRelease(want string) *operator {
	o.Helper()
	var got strings.Builder
	if err := view.Render(o.Context(), &got, o.in.Source, o.Spec()); err != nil || got.String() != want {
		o.Fatalf("would release %q, %v; want %q\n%s", got.String(), err, want, o.screen())
	}
	return o
}

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func artifact(kind view.Kind, text string) Input {
	return Input{Title: string(kind) + " of tune the optimiser", Agent: "claude", Source: view.Source{Kind: kind, Data: section(text)}}
}

// zipOf packs names and contents, given in turn.
func zipOf(files ...string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i := 0; i < len(files); i += 2 {
		f, _ := w.Create(files[i])
		_, _ = io.WriteString(f, files[i+1])
	}
	_ = w.Close()
	return b.String()
}

// sweep is a results table in which trial 7 failed.
func sweep(rates []string, shift int) string {
	text, run := "Experiment Run,loss,accuracy,batch,lr,optimiser\n", 0
	for i, lr := range rates {
		for j, batch := range []int{16, 32, 64, 128} {
			for k, optimiser := range []string{"adam", "sgd"} {
				loss := 120 + 90*(i-2)*(i-2) + 17*j + 55*k + shift*j*k
				results := fmt.Sprintf("%.3f,%.3f", float64(loss)/1000, float64(2000-loss)/2000)
				if run == 7 {
					results = "ERROR,"
				}
				text += fmt.Sprintf("%d,%s,%d,%s,%s\n", run, results, batch, lr, optimiser)
				run++
			}
		}
	}
	return text
}

func results() Input {
	in := artifact(view.Results, sweep([]string{"1e-5", "1e-4", "1e-3", "1e-2", "0.1"}, 0))
	in.Source.Parameters = []string{"batch", "lr", "optimiser"}
	in.Previous = &view.Source{Kind: view.Results, Data: section(sweep([]string{"1e-5", "1e-4", "1e-3", "0.5"}, 4))}
	in.Reason = "I need the losses to choose the next range of learning rates."
	in.Context = []ui.Fact{{Label: "Bundle", Value: "optimiser, revision 2, 40 trials"}, {Label: "Parameters", Value: "lr: 1e-5, 1e-4, 1e-3, 1e-2, 0.1"}}
	in.Given = []string{"results of first try: the first 5 rows by loss, lowest first (212 B)"}
	in.LastSpec = &view.Spec{Form: view.Table, Sort: view.Sort{Column: view.Column{Name: "loss"}}, Limit: 2}
	return in
}

func record(second int, level, message string) string {
	return fmt.Sprintf("2027-01-02T07:07:%02d.453+00:00 | %s | glados.experiment | %s\n", second, level, message)
}

func failure(second, trial int) string {
	return record(second, "ERROR", fmt.Sprintf("Trial#%d Encountered an Error", trial)) +
		"Traceback (most recent call last):\n  File \"train.py\", line 12, in <module>\nZeroDivisionError: division by zero\n"
}

func runLog(second int, failing ...int) string {
	text := record(second, "WARNING", "epochs is a constant")
	for trial := range 20 {
		if text += record(second, "INFO", fmt.Sprintf("Running trial %d", trial)); slices.Contains(failing, trial) {
			text += failure(second, trial)
		}
	}
	return text
}

func logs() Input {
	in := artifact(view.Logs, runLog(9, 3, 17))
	in.Previous = &view.Source{Kind: view.Logs, Data: section(runLog(1, 3))}
	return in
}

func archive() Input {
	files := []string{"log10.txt", "epoch 1 loss 0.9\ndone\n", "log2.txt", "epoch 1 loss 0.7\ndone\n", "curves/run2.csv", "epoch,loss\n1,0.7\n2,0.4\n3,0.5\n"}
	for i := range 12 {
		files = append(files, fmt.Sprintf("configFiles/%d.ini", i), fmt.Sprintf("[DEFAULT]\nx = %d\n", i))
	}
	in := artifact(view.Archive, zipOf(files...))
	in.Previous = &view.Source{Kind: view.Archive, Data: section(zipOf(append(files[4:], "log2.txt", "epoch 1 loss 0.8\ndone\n", "old.txt", "")...))}
	return in
}
