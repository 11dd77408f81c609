package sweeps

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/tools"
	"glados-agent/internal/experiment"
)

// submitArgs is digested as JSON into stored receipts, so a new field goes last and is omitzero.
type submitArgs struct {
	BundleID   string                `json:"bundle_id"`
	Name       string                `json:"name"`
	Tags       []string              `json:"tags,omitzero"` // nil if not given
	Parameters []experiment.Override `json:"parameters,omitzero"`
	RequestID  string                `json:"request_id,omitzero"`
	Search     experiment.Request    `json:"search,omitzero"` // without the parameters
}

func (a *submitArgs) request() experiment.Request {
	r := a.Search
	r.Parameters = a.Parameters
	return r
}

func (a *submitArgs) Fields() []tools.Field {
	s := &a.Search
	buildOn := experimentField(&s.BuildOn)
	buildOn.Name, buildOn.Doc = "build_on", "An earlier experiment of yours, of this bundle revision. The search goes on from its trials; you need not have seen them."
	fields := []tools.Field{bundleField(&a.BundleID), nameField(&a.Name)}
	for _, f := range []tools.Field{
		tools.Choice("method", "bayes finds the best values in the fewest trials: use it to tune. random covers the space evenly. grid runs every combination. "+
			"points runs the first of each parameter's values together, then the second, and so on. Leave it out for the bundle's own.",
			&s.Method, experiment.Bayes, experiment.Random, experiment.Grid, experiment.Points),
		tools.Whole("trials", "How many trials bayes or random may run, such as 60.", 1, experiment.MaxTrials, func(n int64) { s.Trials = n }),
		wordField("metric", "The result to optimise, such as val_loss. Leave it out for the bundle's own.", &s.Metric),
		tools.Choice("goal", "Needed with a metric that is not the bundle's own.", &s.Goal, experiment.Minimize, experiment.Maximize),
		parametersField(&a.Parameters),
		wordField("repeat_over", "A parameter such as seed. Each setting runs with each of its values, and scores their mean; every run counts in trials.", &s.RepeatOver),
		buildOn,
		tools.Whole("seed", "Makes a search with one worker repeatable.", 0, math.MaxUint32, func(n int64) { s.Seed = &n }),
		tagsField(&a.Tags),
		tools.Token("request_id", "Your own name for this submission, which makes a retry safe.", &a.RequestID),
	} {
		fields = append(fields, tools.Optional(f))
	}
	return fields
}

func wordField(name, doc string, into *string) tools.Field {
	return tools.Field{
		Name: name, Doc: doc, Rule: "one line of 1 to 200 characters", Schema: `"type":"string","minLength":1,"maxLength":200`,
		Set: func(v jsontext.Value) bool { return tools.Decode(v, into) && tools.IsLine(*into, tools.MaxLiteral) },
	}
}

// maxParameters is in bytes of JSON, so that list_activity can return them on one page.
const maxParameters = 6000

func parametersField(into *[]experiment.Override) tools.Field {
	return tools.Field{
		Name: "parameters",
		Doc: "Leave it out to search all that list_bundles shows. Otherwise, changes to some parameters: narrow a range, or list values. " +
			"Going beyond a declared range needs approval.",
		Rule:   "a list of objects with name and any of min, max, step, scale, default and values, at most 6000 bytes in all",
		Schema: parametersSchema, Optional: true,
		Set: func(v jsontext.Value) (ok bool) {
			*into, ok = decodeOverrides(tools.Unquote(v))
			return ok && len(tools.Encode(*into)) <= maxParameters
		},
	}
}

const valueSchema = `"type":"string","maxLength":200`

// parametersSchema describes what decodeOverrides takes.
var parametersSchema = `"type":"array","items":{` + tools.ObjectSchema([]tools.Field{
	{Name: "name", Doc: "The parameter's name.", Rule: "as list_bundles shows it", Schema: valueSchema},
	{Name: "min", Doc: "The range's first value.", Rule: "a decimal number, as a string", Schema: valueSchema, Optional: true},
	{Name: "max", Doc: "The range's upper bound, included.", Rule: "a decimal number, as a string", Schema: valueSchema, Optional: true},
	{Name: "step", Doc: "The distance between values.", Rule: "a decimal number above 0, as a string", Schema: valueSchema, Optional: true},
	tools.Optional(tools.Choice("scale", "For bayes and random. Use log for a range of several orders of magnitude, such as a learning rate's.",
		new(experiment.Scale), experiment.Log, experiment.Linear)),
	{
		Name: "default", Doc: "For a grid: among the parameters that have a default, at most one differs from it in a trial. -1 means none: the full grid.",
		Rule: "one of the parameter's values, or -1, as a string", Schema: valueSchema, Optional: true,
	},
	{
		Name: "values", Doc: "In place of min, max and step: the numbers to try, such as 1e-5, 1e-4, 1e-3, or some of a list's values. One value fixes the parameter.",
		Rule: "a list of strings", Schema: `"type":"array","items":{` + valueSchema + `}`, Optional: true,
	},
}) + `}`

func decodeOverrides(v jsontext.Value) ([]experiment.Override, bool) {
	var entries []struct {
		Name    string           `json:"name"`
		Min     *tools.Literal   `json:"min"`
		Max     *tools.Literal   `json:"max"`
		Step    *tools.Literal   `json:"step"`
		Default *tools.Literal   `json:"default"`
		Values  []tools.Literal  `json:"values"`
		Scale   experiment.Scale `json:"scale"`
	}
	if len(v) > 4*maxParameters || !tools.Decode(v, &entries) {
		return nil, false
	}
	var overrides []experiment.Override
	for _, e := range entries {
		if !tools.IsLine(e.Name, tools.MaxLiteral) || len(e.Scale) > tools.MaxLiteral {
			return nil, false
		}
		o := experiment.Override{Name: e.Name, Min: (*string)(e.Min), Max: (*string)(e.Max), Step: (*string)(e.Step), Default: (*string)(e.Default), Scale: e.Scale}
		if e.Values != nil {
			o.Values = make([]string, len(e.Values))
		}
		for i, value := range e.Values {
			o.Values[i] = string(value)
		}
		overrides = append(overrides, o)
	}
	return overrides, true
}
