package tools

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
)

// Args holds a call's checked arguments. Its JSON is the call's canonical form:
// what an approval shows and is bound to.
type Args struct {
	BundleID     string              `json:"bundle_id,omitzero"`
	ExperimentID string              `json:"experiment_id,omitzero"`
	ArtifactID   string              `json:"artifact_id,omitzero"`
	Name         string              `json:"name,omitzero"`
	Tags         []string            `json:"tags,omitzero"` // nil if not given
	Parameters   []manifest.Override `json:"parameters,omitzero"`
	RequestID    string              `json:"request_id,omitzero"`
	Kind         glados.Kind         `json:"kind,omitzero"`
	Reason       string              `json:"reason,omitzero"`
	Cursor       string              `json:"cursor,omitzero"`
	WaitSeconds  int                 `json:"wait_seconds,omitzero"`
}

// Parse checks a call's raw arguments. A null counts as left out.
func (t *Tool) Parse(raw []byte) (Args, *Failure) {
	if len(raw) > MaxArguments {
		return Args{}, Fail(InvalidArgument, "the arguments are larger than 64 KiB; send less")
	}
	var given map[string]jsontext.Value
	if len(raw) > 0 && !decode(raw, &given) {
		return Args{}, Fail(InvalidArgument, "send the arguments as one JSON object, in UTF-8, with no key repeated")
	}
	var args Args
	for i, f := range slices.Concat(t.Required, t.Optional, []Field{waitForPrevious}) {
		value, present := given[f.Name]
		delete(given, f.Name)
		switch absent := !present || value.Kind() == 'n'; {
		case absent && i < len(t.Required):
			return Args{}, Fail(InvalidArgument, f.Name+" is required, and must be "+f.Rule)
		case !absent && !f.take(&args, value):
			return Args{}, Fail(InvalidArgument, f.Name+" must be "+f.Rule)
		}
	}
	if len(given) > 0 {
		return Args{}, Fail(InvalidArgument, "remove the unknown argument; this tool takes "+t.argumentNames())
	}
	return args, nil
}

func (t *Tool) argumentNames() string {
	var names []string
	for _, f := range slices.Concat(t.Required, t.Optional) {
		names = append(names, f.Name)
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ", ")
}

// decode is strict: it matches keys by case, and refuses unknown or repeated ones and invalid UTF-8.
func decode[T any](v jsontext.Value, into *T) bool {
	return json.Unmarshal(v, into, json.RejectUnknownMembers(true)) == nil
}

// unwrap undoes a habit of several clients: sending a list or number as a string that holds its JSON.
func unwrap(v jsontext.Value) jsontext.Value {
	var inner string
	if v.Kind() == '"' && decode(v, &inner) {
		return jsontext.Value(inner)
	}
	return v
}

// literal is a string's text, or a number's or boolean's exact spelling: 0.10 stays 0.10.
type literal string

var errLiteral = errors.New("not a short string, number or boolean")

// UnmarshalJSON takes the value's text.
func (l *literal) UnmarshalJSON(data []byte) error {
	text := string(data)
	switch jsontext.Value(data).Kind() {
	case '"':
		if !decode(data, &text) {
			return errLiteral
		}
	case '0', 't', 'f':
	default:
		return errLiteral
	}
	if !fits(text, maxValue) {
		return errLiteral
	}
	*l = literal(text)
	return nil
}

func fits(s string, characters int) bool { return utf8.RuneCountInString(s) <= characters }

func isLine(s string, characters int) bool {
	return strings.TrimSpace(s) != "" && fits(s, characters) &&
		!strings.ContainsFunc(s, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) })
}

func allLines(list []string, characters int) bool {
	return !slices.ContainsFunc(list, func(s string) bool { return !isLine(s, characters) })
}

func isToken(s string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-"
	return s != "" && len(s) <= maxToken && strings.Trim(s, alphabet) == ""
}
