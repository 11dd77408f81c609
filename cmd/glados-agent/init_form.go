package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"charm.land/huh/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/experiment"
	"glados-agent/internal/experiment/scaffold"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// initForm asks init's questions. With no terminal, each proposal is its answer.
type initForm struct{ terminal bool }

// A list fits a terminal of 80 by 24.
const listRows, listWidth = 14, 70

func (f initForm) ask(ctx context.Context, fields ...huh.Field) error {
	if !f.terminal || len(fields) == 0 {
		return nil
	}
	return ui.RunForm(ctx, os.Stdin, huh.NewGroup(fields...))
}

// aligned makes the rows of a list from its columns.
func aligned(names []string, columns ...[]string) (rows []huh.Option[string]) {
	const widest = 30
	labels := make([]string, len(names))
	for _, column := range append([][]string{names}, columns...) {
		width := 0
		for _, cell := range column {
			width = max(width, min(ansi.StringWidth(visible.Text(cell)), widest))
		}
		for i, cell := range column {
			cell = ansi.Truncate(visible.Text(cell), widest, "…")
			labels[i] += cell + strings.Repeat(" ", width+2-ansi.StringWidth(cell))
		}
	}
	for i, name := range names {
		rows = append(rows, huh.NewOption(ansi.Truncate(strings.TrimSpace(labels[i]), listWidth, "…"), name))
	}
	return rows
}

// chooseOptions lists the proposed options first.
func (f initForm) chooseOptions(ctx context.Context, plan *scaffold.Plan) error {
	var names, defaults, ranges []string
	for _, proposed := range []bool{true, false} {
		for _, o := range plan.Usage.Options {
			r, ok := o.Range()
			if !ok || slices.Contains(plan.Swept, o.Name) != proposed {
				continue
			}
			now := ""
			if o.Default != nil {
				now = "now " + *o.Default
			}
			names, defaults, ranges = append(names, o.Name), append(defaults, now), append(ranges, r.String())
		}
	}
	return f.ask(ctx, huh.NewMultiSelect[string]().Title("Which options should the sweep vary?").
		Description("Space ticks one. The ranges are easy to edit afterwards.").Filterable(false).
		Options(aligned(names, defaults, ranges)...).Value(&plan.Swept).Height(min(len(names), listRows)+2).
		Validate(func(swept []string) error {
			if len(swept) == 0 {
				return errors.New("tick at least one")
			}
			return plan.Usage.Conflict(swept)
		}))
}

// giveValues settles the required options that are not swept.
func (f initForm) giveValues(ctx context.Context, plan *scaffold.Plan) error {
	var unknown []string
	plan.Given = map[string]string{}
	for _, o := range plan.Usage.Options {
		if !o.Required || slices.Contains(plan.Swept, o.Name) {
			continue
		}
		guess, _ := plan.Program.Guess(o)
		var answer string
		err := f.ask(ctx, huh.NewInput().Title("It requires "+visible.Text(o.Name)+". Its value in every trial:").
			Placeholder(visible.Text(guess)).Value(&answer))
		if err != nil {
			return err
		}
		if plan.Given[o.Name] = cmp.Or(strings.TrimSpace(answer), guess, "FILL_IN"); plan.Given[o.Name] == "FILL_IN" {
			unknown = append(unknown, o.Name)
		}
	}
	if len(unknown) > 0 {
		return unfinishedError{fmt.Errorf("the program requires %s: replace each FILL_IN in the file", strings.Join(unknown, ", "))}
	}
	return nil
}

// chooseMetric takes the candidates, the likeliest first. It asks for the goal only if the name does not tell.
func (f initForm) chooseMetric(ctx context.Context, plan *scaffold.Plan, found metrics.Result) error {
	goalOf := map[metrics.Direction]experiment.Goal{metrics.Lower: experiment.Minimize, metrics.Higher: experiment.Maximize}
	var goals []string
	for _, name := range found.Names {
		goals = append(goals, string(goalOf[metrics.Goal(name)]))
	}
	plan.Metric = found.Names[0]
	err := f.ask(ctx, huh.NewSelect[string]().Title("Which metric should it optimise?").
		Options(aligned(found.Names, goals, found.Values)...).Value(&plan.Metric).Height(min(len(goals), listRows)+1))
	if plan.Goal = goalOf[metrics.Goal(plan.Metric)]; err != nil || plan.Goal != "" {
		return err
	}
	plan.Goal = experiment.Minimize
	return f.ask(ctx, huh.NewSelect[experiment.Goal]().Title("What is the goal for "+visible.Text(plan.Metric)+"?").
		Options(huh.NewOptions(experiment.Minimize, experiment.Maximize)...).Value(&plan.Goal))
}
