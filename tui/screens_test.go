package tui

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/glados"
)

// fake stands in for the broker. Its embedded interfaces are nil, so a call that a test did not expect panics.
type fake struct {
	items  []facade.Item
	runs   []sweeps.Experiment
	trials []*engine.Trial
	did    []string
}

type (
	fakeGate  struct{ *fake }
	fakeQueue struct{ *fake }
	fakeRuns  struct {
		Experiments
		*fake
	}
	fakeLogins    struct{ Logins }
	fakeAgents    struct{ Agents }
	fakeArtifacts struct {
		Artifacts
		*fake
	}
	fakeConsent struct{ *fake }
)

func (fakeGate) Changes() <-chan struct{}                        { return nil }
func (fakeGate) Status() facade.Status                           { return facade.Status{} }
func (fakeGate) Recent(int) []audit.Record                       { return nil }
func (fakeGate) VerifyLog(context.Context) (audit.Report, error) { return audit.Report{}, nil }
func (fakeAgents) List() []facade.AgentInfo {
	return []facade.AgentInfo{{LastCall: facade.LastCall{Tool: "get_access"}}}
}
func (fakeLogins) Status() sweeps.Status { return sweeps.Status{Server: sweeps.Embedded} }

func (f fakeQueue) Items() []facade.Item                    { return slices.Clone(f.items) }
func (fakeQueue) Pair(string) (*facade.Confirmation, error) { return nil, facade.ErrGone }

func (f fakeQueue) Open(id string) (*facade.Confirmation, error) {
	return &facade.Confirmation{Prompt: facade.Prompt{Verb: "approve", Title: "About " + id, Done: "approved"}, Consent: fakeConsent(f)}, nil
}

func (f fakeQueue) Deny(ids []string, note string) error {
	f.did = append(f.did, "deny "+strings.Join(ids, ",")+": "+note)
	return nil
}

func (fakeRuns) Watch()                           {}
func (f fakeRuns) Running() []sweeps.Experiment   { return f.runs }
func (f fakeRuns) IDs() ([]string, bool)          { return []string{"run"}, true }
func (f fakeRuns) Get(string) sweeps.Experiment   { return f.runs[0] }
func (fakeRuns) LogTail(string, int) (_ []string) { return }

func (f fakeArtifacts) Release(_ context.Context, id string, spec *view.Spec) (*facade.Confirmation, error) {
	if spec != nil {
		return nil, errors.New("not the default view")
	}
	text := io.NewSectionReader(strings.NewReader(id), 0, int64(len(id)))
	return &facade.Confirmation{Prompt: facade.Prompt{Verb: facade.VerbRelease, Text: text}, Consent: fakeConsent{f.fake}}, nil
}

func (fakeConsent) Token() string       { return "ABCD-EFGH" }
func (fakeConsent) Left() time.Duration { return time.Minute }
func (fakeConsent) Renew()              {}
func (f fakeConsent) Close()            { f.did = append(f.did, "close") }

func (f fakeConsent) Confirm(typed string, _ facade.Attention) error {
	if typed != "abcdefgh" {
		return handoff.ErrMismatch
	}
	f.did = append(f.did, "confirm")
	return nil
}

// driver runs a console at 80x24 with no terminal, on a clock that moves only when told to.
type driver struct {
	*testing.T
	*fake
	c        *console
	messages chan tea.Msg
}

func drive(t *testing.T, f *fake, test func(driver)) {
	synctest.Test(t, func(t *testing.T) {
		b := Broker{Gate: fakeGate{f}, Queue: fakeQueue{f}, Artifacts: fakeArtifacts{fake: f}, Experiments: fakeRuns{fake: f}, Logins: fakeLogins{}, Agents: fakeAgents{}}
		d := driver{t, f, newConsole(t.Context(), b, Options{}), make(chan tea.Msg, 1000)}
		d.send(tea.WindowSizeMsg{Width: 80, Height: 24}, resume(d.c.refresh))
		defer time.Sleep(time.Minute) // for the timers that are left
		test(d)
	})
}

func (d driver) send(all ...tea.Msg) {
	for _, msg := range all {
		for d.messages <- msg; len(d.messages) > 0; synctest.Wait() {
			switch msg := (<-d.messages).(type) {
			case nil:
			case tea.BatchMsg:
				d.run(msg...)
			default:
				_, cmd := d.c.Update(msg)
				d.run(cmd)
			}
		}
	}
}

func (d driver) run(cmds ...tea.Cmd) {
	for _, cmd := range cmds {
		if cmd != nil {
			go func() { d.messages <- cmd() }()
		}
	}
}

// press takes \r for enter.
func (d driver) press(keys string) {
	for _, key := range keys {
		if msg := (tea.KeyPressMsg{Code: key, Text: string(key)}); key == tea.KeyEnter {
			d.send(tea.KeyPressMsg{Code: key})
		} else {
			d.send(msg)
		}
	}
}

func (d driver) shows(parts ...string) {
	d.Helper()
	screen := ansi.Strip(d.c.View().Content)
	for _, part := range parts {
		if !strings.Contains(screen, part) {
			d.Fatalf("no %q on the screen:\n%s", part, screen)
		}
	}
}

func (d driver) hasDone(want ...string) {
	d.Helper()
	if !slices.Equal(d.did, want) {
		d.Fatalf("the console did %q, want %q", d.did, want)
	}
}

func TestOnlyTheTypedTokenConfirms(t *testing.T) {
	for kind, item := range map[string]facade.Item{"approve": {ID: "a", Kind: "novel", CanConfirm: true}, "release": {ID: "a", Kind: facade.ArtifactItem}} {
		drive(t, &fake{items: []facade.Item{item}}, func(d driver) {
			d.press("r")
			d.shows("Type ABCD-EFGH to " + kind)
			d.send(tea.PasteMsg{Content: "abcdefgh"})
			d.shows("a paste is refused")
			d.press("\ry\r")
			d.shows("not the token")
			d.hasDone()
			d.press("abcdefgh\r")
			d.hasDone("confirm", "close")
		})
	}
}

func TestAnItemOffersOnlyWhatItCanDo(t *testing.T) {
	f := &fake{}
	f.items = []facade.Item{{ID: "a", Kind: "novel", Title: "stuck \x1b[2J", Problem: "jammed", Question: "What now?", Choices: []facade.Choice{
		{Key: "k", Label: "kick it", Done: "kicked", Do: func(context.Context) error { f.did = append(f.did, "kick"); return nil }},
	}}}
	drive(t, f, func(d driver) {
		d.shows("stuck ␛[2J", "jammed")
		d.press("rde\r")
		d.shows("What now?", "kick it")
		d.press("k")
		d.shows("kicked")
		d.hasDone("kick")
	})
}

func TestMarkedItemsAreDeniedTogether(t *testing.T) {
	items := []facade.Item{{ID: "1", Agent: "ada", CanDeny: true}, {ID: "2", Agent: "bob", CanDeny: true}, {ID: "3", Agent: "ada", CanDeny: true}}
	drive(t, &fake{items: items}, func(d driver) {
		d.press("ad")
		d.shows("2 marked", "Deny 2 items")
		d.press("no\r")
		d.hasDone("deny 1,3: no")
	})
}

func TestANewItemDoesNotMoveTheSelection(t *testing.T) {
	drive(t, &fake{items: []facade.Item{{ID: "late", CanConfirm: true}}}, func(d driver) {
		d.items = slices.Insert(d.items, 0, facade.Item{ID: "early", CanConfirm: true})
		d.send(resume(d.c.refresh))
		d.press("\r")
		d.shows("About late")
	})
}

func TestTroubleShowsWhereverARunAppears(t *testing.T) {
	var failing, paused sweeps.Experiment
	failing.Experiment = glados.Experiment{ID: "run", Name: "sweep", Status: glados.Running, Current: 6, Total: 9}
	paused.Experiment, paused.Paused = failing.Experiment, "the disk is full"
	failing.Passed, failing.Failed, failing.CommonError = 4, 2, "KeyError"
	for _, c := range []struct {
		run  sweeps.Experiment
		want []string
	}{{failing, []string{"4 passed, 2 failed", "KeyError"}}, {paused, []string{"paused", "the disk is full"}}} {
		drive(t, &fake{runs: []sweeps.Experiment{c.run}}, func(d driver) {
			for _, keys := range []string{"1", "2", "\r", "l"} { // the queue, the Experiments tab, the trials, the log
				d.press(keys)
				d.shows(c.want...)
			}
		})
	}
}
