package tui

import (
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/tui/ui"
)

// trialList is a live table of the trials of one experiment, or of several.
type trialList struct {
	c      *console
	ids    []string
	read   func() ([]*engine.Trial, error)
	poller poller
	err    error
	loaded bool

	goal ranking // the search's own, by which alone a trial is called the best
	standings
	filter filter
	shown  []*engine.Trial
	cursor ui.List
	// anchored keeps the cursor on its trial. Until the operator picks one, it stays at the top.
	anchored bool
}

// newTrialList ranks by the metric of one of the experiments.
func (c *console) newTrialList(by sweeps.Experiment, ids ...string) *trialList {
	l, search := &trialList{c: c, ids: ids, read: c.broker.Experiments.Trials(ids...)}, by.Submission.Search
	l.ranking = ranking{metric: search.Metric, maximize: search.Goal == experiment.Maximize}
	if search.RepeatOver == "" { // or else the best is a setting, and no one trial
		l.goal = l.ranking
	}
	return l
}

// refresh calls taken when the trials have been read, and next when it is time to read them again.
func (l *trialList) refresh(taken, next resume) tea.Cmd {
	order := l.ranking
	running := slices.ContainsFunc(l.ids, func(id string) bool { return l.c.broker.Experiments.Get(id).Status == glados.Running })
	return poll(&l.poller, livePause, func() (standings, error) {
		trials, err := l.read()
		return order.sort(trials), err
	}, func(s standings, err error) (bool, tea.Cmd) {
		if l.ranking != order {
			s = l.sort(s.trials)
		}
		l.standings, l.err, l.loaded = s, err, true
		l.narrow()
		return running, taken()
	}, next)
}

// narrow applies the filter.
func (l *trialList) narrow() {
	was := l.selected()
	l.shown = l.trials
	if matches := l.filter.matcher(); matches != nil {
		names := map[string]string{}
		for _, id := range l.ids {
			if len(l.ids) > 1 {
				names[id] = l.c.broker.Experiments.Get(id).Name
			}
		}
		var texts []string
		l.shown = slices.DeleteFunc(slices.Clone(l.trials), func(t *engine.Trial) bool {
			texts = append(append(texts[:0], string(t.State), t.Error, names[t.Experiment], "#"+strconv.FormatInt(t.Number, 10)), t.Parameters...)
			return !matches(texts...)
		})
	}
	at := 0
	if l.anchored && was != nil {
		at = slices.IndexFunc(l.shown, func(t *engine.Trial) bool { return sameTrial(t, was) })
	}
	l.cursor.Select(at, len(l.shown))
}

func sameTrial(a, b *engine.Trial) bool {
	return a != nil && b != nil && a.Number == b.Number && a.Experiment == b.Experiment
}

// selected is nil if no trial is shown.
func (l *trialList) selected() *engine.Trial {
	if l.cursor.Index >= len(l.shown) {
		return nil
	}
	return l.shown[l.cursor.Index]
}

// orderKeys change the order, and go back to the top.
func (l *trialList) orderKeys() ui.Keys {
	reorder := func(key, help string, change func(*ranking)) ui.Key {
		return ui.Act(key, help, func() {
			change(&l.ranking)
			l.standings, l.anchored = l.sort(l.trials), false
			l.narrow()
		})
	}
	keys := ui.Keys{
		reorder("s", map[bool]string{false: "latest first", true: "best first"}[l.latest], func(r *ranking) { r.latest = !r.latest }),
		reorder("S", "turn the goal round", func(r *ranking) { r.maximize, r.latest = !r.maximize, false }).HelpOnly(),
	}
	if len(l.results) > 1 {
		keys = append(keys, reorder("m", "rank by the next result", func(r *ranking) {
			r.metric, r.latest = l.results[(slices.Index(l.results, r.metric)+1)%len(l.results)], false
		}).HelpOnly())
	}
	return keys
}

// order says how the trials are sorted. It is outside text.
func (l *trialList) order() string {
	switch {
	case l.latest:
		return "latest first"
	case l.metric == "":
		return "in order"
	case l.maximize:
		return "highest " + l.metric + " first"
	}
	return "lowest " + l.metric + " first"
}

func (l *trialList) render(w, h int) []string {
	c := l.c
	lines := l.filter.render(c.theme, len(l.shown), w)
	if l.err != nil {
		lines = append(lines, c.troubleLines("some trials cannot be read: "+l.err.Error(), w)...)
	}
	switch h -= len(lines); {
	case !l.loaded:
		return append(lines, c.theme.Empty("Reading the trials…", "", w, h)...)
	case len(l.trials) == 0:
		return append(lines, c.theme.Empty("No trial has started.", "A run waits for its turn, and for a free worker.", w, h)...)
	case len(l.shown) == 0:
		return append(lines, c.theme.Empty("No trial matches.", "esc clears the filter.", w, h)...)
	}
	return append(lines, l.table(l.cursor.Table, l.shown, w, h)...)
}
