package tools

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Args is a pointer to one tool's arguments. Its JSON is the call's canonical form, which an
// approval shows and is bound to: keep the order of its fields, and leave out those that are zero.
type Args interface {
	// Fields lists the arguments, each storing its value in the receiver.
	Fields() []Field
}

// NoArgs is the arguments of a tool that takes none.
type NoArgs struct{}

// Fields implements Args.
func (*NoArgs) Fields() []Field { return nil }

// PageArgs is the arguments of a tool that takes only a cursor.
type PageArgs struct {
	Cursor string `json:"cursor,omitzero"`
}

// Fields implements Args.
func (a *PageArgs) Fields() []Field { return []Field{Cursor(&a.Cursor)} }

// waitForPrevious is in no schema. Gemini CLI adds it to every call; it is dropped.
var waitForPrevious = Field{Name: "wait_for_previous", Rule: "true or false", Optional: true, Set: func(v jsontext.Value) bool { return Decode(v, new(bool)) }}

// Parse checks a call's raw arguments. A null counts as left out. If they name a node, they are Routed.
func (t *Tool) Parse(raw []byte) (Args, *Failure) {
	if len(raw) > MaxArguments {
		return nil, Fail(InvalidArgument, "the arguments are larger than 64 KiB; send less")
	}
	var given map[string]jsontext.Value
	if len(raw) > 0 && !Decode(raw, &given) {
		return nil, Fail(InvalidArgument, "send the arguments as one JSON object, in UTF-8, with no key repeated")
	}
	var node string
	args, unknown := t.newArgs(), len(given)
	for _, f := range append(args.Fields(), nodeField(&node), waitForPrevious) {
		value, present := given[f.Name]
		if present {
			unknown--
		}
		switch absent := !present || value.Kind() == 'n'; {
		case absent && !f.Optional:
			return nil, Fail(InvalidArgument, f.Name+" is required, and must be "+f.Rule)
		case !absent && !f.Set(value):
			return nil, Fail(InvalidArgument, f.Name+" must be "+f.Rule)
		}
	}
	if unknown > 0 {
		return nil, Fail(InvalidArgument, "remove the unknown argument; this tool takes "+t.argumentNames())
	}
	if node != "" {
		delete(given, nodeArgument)
		return Routed{args, node, Encode(given)}, nil
	}
	return args, nil
}

func (t *Tool) argumentNames() string {
	var names []string
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return strings.Join(names, ", ")
}

// Decode is strict: it matches keys by case, and refuses unknown or repeated ones and invalid UTF-8.
func Decode[T any](v jsontext.Value, into *T) bool {
	return json.Unmarshal(v, into, json.RejectUnknownMembers(true)) == nil
}

// Unquote undoes a habit of several clients: sending a list or number as a string that holds its JSON.
func Unquote(v jsontext.Value) jsontext.Value {
	var inner string
	if v.Kind() == '"' && Decode(v, &inner) {
		return jsontext.Value(inner)
	}
	return v
}

// Literal is a string's text, or a number's or boolean's exact spelling: 0.10 stays 0.10.
type Literal string

// MaxLiteral bounds a Literal, in characters.
const MaxLiteral = 200

var errLiteral = errors.New("not a short string, number or boolean")

// UnmarshalJSON takes the value's text.
func (l *Literal) UnmarshalJSON(data []byte) error {
	text := string(data)
	switch jsontext.Value(data).Kind() {
	case '"':
		if !Decode(data, &text) {
			return errLiteral
		}
	case '0', 't', 'f':
	default:
		return errLiteral
	}
	if !fits(text, MaxLiteral) {
		return errLiteral
	}
	*l = Literal(text)
	return nil
}

func fits(s string, characters int) bool { return utf8.RuneCountInString(s) <= characters }

// IsLine reports whether s is one line that is not blank, and is no longer than that.
func IsLine(s string, characters int) bool {
	return strings.TrimSpace(s) != "" && fits(s, characters) &&
		!strings.ContainsFunc(s, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) })
}
