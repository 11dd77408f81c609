package tools

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
)

// Field is one argument: its schema for clients, and the check that the broker makes.
type Field struct {
	Name string
	// Doc is what it means, and Rule what it must be. Some clients drop a
	// schema's bounds, so the description repeats them, and so does a refusal.
	Doc, Rule string
	// schema is its JSON Schema's members, less the description.
	schema string
	// take checks a value and stores it.
	take func(*Args, jsontext.Value) bool
}

// Bounds of the arguments.
const (
	MaxWait = 45 // seconds

	maxName       = 100
	maxTag        = 40
	maxTags       = 10
	maxReason     = 500
	maxToken      = 64 // ids and cursors
	maxValue      = 200
	maxParameters = 6000 // bytes of JSON, so that list_activity can return them on one page
)

const tokenSchema = `"type":"string","minLength":1,"maxLength":64,"pattern":"^[A-Za-z0-9_.:-]+$"`

func tokenField(name, doc string, in func(*Args) *string) Field {
	return Field{
		Name: name, Doc: doc, Rule: "a string of 1 to 64 letters, digits, '_', '.', ':' and '-'", schema: tokenSchema,
		take: func(a *Args, v jsontext.Value) bool { return decode(v, in(a)) && isToken(*in(a)) },
	}
}

var (
	bundleID   = tokenField("bundle_id", "From list_bundles.", func(a *Args) *string { return &a.BundleID })
	artifactID = tokenField("artifact_id", "From request_artifact.", func(a *Args) *string { return &a.ArtifactID })
	requestID  = tokenField("request_id", "Your own name for this submission, which makes a retry safe.", func(a *Args) *string { return &a.RequestID })
	cursor     = tokenField("cursor", "The previous page's next_cursor. Leave it out for the first page.", func(a *Args) *string { return &a.Cursor })

	experimentID = Field{
		Name: "experiment_id", Doc: "From submit_experiment or list_experiments.", Rule: "a string of 24 lower-case hex digits",
		schema: `"type":"string","pattern":"^[0-9a-f]{24}$"`,
		take: func(a *Args, v jsontext.Value) bool {
			return decode(v, &a.ExperimentID) && glados.IsID(a.ExperimentID)
		},
	}
	name = Field{
		Name: "name", Doc: "The experiment's name.", Rule: "one line of 1 to 100 characters, other than '*'",
		schema: `"type":"string","minLength":1,"maxLength":100`,
		take: func(a *Args, v jsontext.Value) bool {
			return decode(v, &a.Name) && isLine(a.Name, maxName) && a.Name != glados.AllTitles
		},
	}
	tags = Field{
		Name: "tags", Doc: "Labels for the experiment, in place of its present ones.", Rule: "a list of at most 10 strings, each one line of 1 to 40 characters",
		schema: `"type":"array","maxItems":10,"items":{"type":"string","minLength":1,"maxLength":40}`,
		take: func(a *Args, v jsontext.Value) bool {
			return decode(unwrap(v), &a.Tags) && len(a.Tags) <= maxTags && allLines(a.Tags, maxTag)
		},
	}
	kind = Field{
		Name: "kind", Doc: "results is the CSV with one row per trial, logs the run's log, archive each trial's files.", Rule: "results, logs or archive",
		schema: `"type":"string","enum":["results","logs","archive"]`,
		take:   func(a *Args, v jsontext.Value) bool { return decode(v, &a.Kind) && a.Kind.Route() != "" },
	}
	reason = Field{
		Name: "reason", Doc: "Shown to the operator: what you need from it, and why.", Rule: "a string of at most 500 characters",
		schema: `"type":"string","maxLength":500`,
		take:   func(a *Args, v jsontext.Value) bool { return decode(v, &a.Reason) && fits(a.Reason, maxReason) },
	}
	waitSeconds = Field{
		Name: "wait_seconds", Doc: "How long to wait. The call returns as soon as the wait is over.", Rule: "a whole number from 0 to 45",
		schema: `"type":"integer","minimum":0,"maximum":45`,
		take: func(a *Args, v jsontext.Value) bool {
			var seconds float64
			ok := decode(unwrap(v), &seconds) && seconds >= 0 && seconds <= MaxWait
			a.WaitSeconds = int(seconds)
			return ok && float64(a.WaitSeconds) == seconds
		},
	}
	parameters = Field{
		Name: "parameters",
		Doc: "Changes to the parameters that list_bundles shows; those left out keep their declared sweep. Narrow or re-step a range, or list its values. " +
			"Going beyond a declared range needs approval.",
		Rule:   "a list of objects with name and any of min, max, step, default and values, at most 6000 bytes in all",
		schema: `"type":"array","items":{` + objectSchema(overrideRequired, overrideOptional) + `}`,
		take: func(a *Args, v jsontext.Value) (ok bool) {
			a.Parameters, ok = takeOverrides(unwrap(v))
			return ok && len(Encode(a.Parameters)) <= maxParameters
		},
	}

	// waitForPrevious is in no schema. Gemini CLI adds it to every call; it is dropped.
	waitForPrevious = Field{
		Name: "wait_for_previous", Rule: "true or false",
		take: func(_ *Args, v jsontext.Value) bool { return decode(v, new(bool)) },
	}
)

const valueSchema = `"type":"string","maxLength":200`

// The members of one entry of parameters. takeOverrides checks them.
var (
	overrideRequired = []Field{{Name: "name", Doc: "The parameter's name.", Rule: "as list_bundles shows it", schema: valueSchema}}
	overrideOptional = []Field{
		{Name: "min", Doc: "The range's first value.", Rule: "a decimal number, as a string", schema: valueSchema},
		{Name: "max", Doc: "The range's upper bound, included.", Rule: "a decimal number, as a string", schema: valueSchema},
		{Name: "step", Doc: "The distance between values.", Rule: "a decimal number above 0, as a string", schema: valueSchema},
		{
			Name: "default", Doc: "Among the parameters that have a default, at most one differs from it in a trial. -1 means none: the full grid.",
			Rule: "one of the parameter's values, or -1, as a string", schema: valueSchema,
		},
		{
			Name: "values", Doc: "In place of min, max and step: the numbers to try, such as 1e-5, 1e-4, 1e-3 (ini configs only), or some of a string list's values.",
			Rule: "a list of strings", schema: `"type":"array","items":{` + valueSchema + `}`,
		},
	}
)

func takeOverrides(v jsontext.Value) ([]manifest.Override, bool) {
	var entries []struct {
		Name    string    `json:"name"`
		Min     *literal  `json:"min"`
		Max     *literal  `json:"max"`
		Step    *literal  `json:"step"`
		Default *literal  `json:"default"`
		Values  []literal `json:"values"`
	}
	if len(v) > 4*maxParameters || !decode(v, &entries) {
		return nil, false
	}
	var overrides []manifest.Override
	for _, e := range entries {
		if !isLine(e.Name, maxValue) {
			return nil, false
		}
		o := manifest.Override{Name: e.Name, Min: (*string)(e.Min), Max: (*string)(e.Max), Step: (*string)(e.Step), Default: (*string)(e.Default)}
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

// objectSchema gives the members of a closed object's schema.
func objectSchema(required, optional []Field) string {
	var properties, names []string
	for i, f := range append(required[:len(required):len(required)], optional...) {
		properties = append(properties, strconv.Quote(f.Name)+":{"+f.schema+`,"description":`+strconv.Quote(f.Doc+" Must be "+f.Rule+".")+"}")
		if i < len(required) {
			names = append(names, strconv.Quote(f.Name))
		}
	}
	schema := `"type":"object","properties":{` + strings.Join(properties, ",") + `},"additionalProperties":false`
	if names != nil {
		schema += `,"required":[` + strings.Join(names, ",") + "]"
	}
	return schema
}
