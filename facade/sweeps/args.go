package sweeps

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/tools"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

type bundleArgs struct {
	BundleID string `json:"bundle_id"`
}

func (a *bundleArgs) Fields() []tools.Field { return []tools.Field{bundleField(&a.BundleID)} }

type submitArgs struct {
	BundleID   string                `json:"bundle_id"`
	Name       string                `json:"name"`
	Tags       []string              `json:"tags,omitzero"` // nil if not given
	Parameters []experiment.Override `json:"parameters,omitzero"`
	RequestID  string                `json:"request_id,omitzero"`
}

func (a *submitArgs) Fields() []tools.Field {
	return []tools.Field{
		bundleField(&a.BundleID), nameField(&a.Name), tagsField(&a.Tags), parametersField(&a.Parameters),
		tools.Optional(tools.Token("request_id", "Your own name for this submission, which makes a retry safe.", &a.RequestID)),
	}
}

type experimentArgs struct {
	ExperimentID string `json:"experiment_id"`
}

func (a *experimentArgs) Fields() []tools.Field {
	return []tools.Field{experimentField(&a.ExperimentID)}
}

type listArgs struct {
	Name   string `json:"name,omitzero"`
	Cursor string `json:"cursor,omitzero"`
}

func (a *listArgs) Fields() []tools.Field {
	return []tools.Field{tools.Optional(nameField(&a.Name)), tools.Cursor(&a.Cursor)}
}

type getArgs struct {
	ExperimentID string `json:"experiment_id"`
	WaitSeconds  int    `json:"wait_seconds,omitzero"`
}

func (a *getArgs) Fields() []tools.Field {
	return []tools.Field{experimentField(&a.ExperimentID), tools.WaitSeconds(&a.WaitSeconds)}
}

type updateArgs struct {
	ExperimentID string   `json:"experiment_id"`
	Name         string   `json:"name,omitzero"`
	Tags         []string `json:"tags,omitzero"` // nil if not given
}

func (a *updateArgs) Fields() []tools.Field {
	return []tools.Field{experimentField(&a.ExperimentID), tools.Optional(nameField(&a.Name)), tagsField(&a.Tags)}
}

type requestArgs struct {
	ExperimentID string      `json:"experiment_id"`
	Kind         glados.Kind `json:"kind"`
	Reason       string      `json:"reason,omitzero"`
}

func (a *requestArgs) Fields() []tools.Field {
	return []tools.Field{experimentField(&a.ExperimentID), {
		Name: "kind", Doc: "results is the CSV with one row per trial, curves the CSV of every reported value with its trial and step (not on a GLADOS server), " +
			"logs the run's log, archive each trial's files.",
		Rule:   "results, curves, logs or archive",
		Schema: `"type":"string","enum":["results","curves","logs","archive"]`,
		Set: func(v jsontext.Value) bool {
			return tools.Decode(v, &a.Kind) && (a.Kind.Route() != "" || a.Kind == glados.Curves)
		},
	}, tools.Reason(&a.Reason)}
}

func bundleField(into *string) tools.Field {
	return tools.Token("bundle_id", "From list_bundles.", into)
}

func experimentField(into *string) tools.Field {
	return tools.Field{
		Name: "experiment_id", Doc: "From submit_experiment or list_experiments.", Rule: "a string of 24 lower-case hex digits",
		Schema: `"type":"string","pattern":"^[0-9a-f]{24}$"`,
		Set:    func(v jsontext.Value) bool { return tools.Decode(v, into) && glados.IsID(*into) },
	}
}

func nameField(into *string) tools.Field {
	return tools.Field{
		Name: "name", Doc: "The experiment's name.", Rule: "one line of 1 to 100 characters, other than '*'",
		Schema: `"type":"string","minLength":1,"maxLength":100`,
		Set: func(v jsontext.Value) bool {
			return tools.Decode(v, into) && tools.IsLine(*into, 100) && *into != glados.AllTitles
		},
	}
}

func tagsField(into *[]string) tools.Field {
	return tools.Field{
		Name: "tags", Doc: "Labels for the experiment, in place of its present ones.", Rule: "a list of at most 10 strings, each one line of 1 to 40 characters",
		Schema: `"type":"array","maxItems":10,"items":{"type":"string","minLength":1,"maxLength":40}`, Optional: true,
		Set: func(v jsontext.Value) bool {
			return tools.Decode(tools.Unquote(v), into) && len(*into) <= 10 && !slices.ContainsFunc(*into, func(tag string) bool { return !tools.IsLine(tag, 40) })
		},
	}
}

// maxParameters is in bytes of JSON, so that list_activity can return them on one page.
const maxParameters = 6000

func parametersField(into *[]experiment.Override) tools.Field {
	return tools.Field{
		Name: "parameters",
		Doc: "Changes to the parameters that list_bundles shows; those left out keep their declared sweep. Narrow or re-step a range, or list its values. " +
			"Going beyond a declared range needs approval.",
		Rule:   "a list of objects with name and any of min, max, step, default and values, at most 6000 bytes in all",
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
	{
		Name: "default", Doc: "Among the parameters that have a default, at most one differs from it in a trial. -1 means none: the full grid.",
		Rule: "one of the parameter's values, or -1, as a string", Schema: valueSchema, Optional: true,
	},
	{
		Name: "values", Doc: "In place of min, max and step: the numbers to try, such as 1e-5, 1e-4, 1e-3 (ini configs only), or some of a string list's values.",
		Rule: "a list of strings", Schema: `"type":"array","items":{` + valueSchema + `}`, Optional: true,
	},
}) + `}`

func decodeOverrides(v jsontext.Value) ([]experiment.Override, bool) {
	var entries []struct {
		Name    string          `json:"name"`
		Min     *tools.Literal  `json:"min"`
		Max     *tools.Literal  `json:"max"`
		Step    *tools.Literal  `json:"step"`
		Default *tools.Literal  `json:"default"`
		Values  []tools.Literal `json:"values"`
	}
	if len(v) > 4*maxParameters || !tools.Decode(v, &entries) {
		return nil, false
	}
	var overrides []experiment.Override
	for _, e := range entries {
		if !tools.IsLine(e.Name, tools.MaxLiteral) {
			return nil, false
		}
		o := experiment.Override{Name: e.Name, Min: (*string)(e.Min), Max: (*string)(e.Max), Step: (*string)(e.Step), Default: (*string)(e.Default)}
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
