package sweeps

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

type bundleArgs struct {
	BundleID string `json:"bundle_id"`
}

func (a *bundleArgs) Fields() []tools.Field { return []tools.Field{bundleField(&a.BundleID)} }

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
	return []tools.Field{experimentField(&a.ExperimentID), tools.Choice("kind",
		"results is the CSV with one row per trial, curves the CSV of every reported value with its trial and step (not on a GLADOS server), "+
			"logs the run's log, archive each trial's files.", &a.Kind, glados.Results, glados.Curves, glados.Logs, glados.Archive,
	), tools.Reason(&a.Reason)}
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
