package tools

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Field is one argument: its schema for clients, and the check that the gate makes.
type Field struct {
	Name string
	// Doc is what it means, and Rule what it must be. Some clients drop a
	// schema's bounds, so the description repeats them, and so does a refusal.
	Doc, Rule string
	// Schema is its JSON Schema's members, less the description.
	Schema   string
	Optional bool
	// Set checks a value and stores it.
	Set func(jsontext.Value) bool
}

// Optional returns f as an argument that may be left out.
func Optional(f Field) Field {
	f.Optional = true
	return f
}

// Token is a field for an id, or for another short word.
func Token(name, doc string, into *string) Field {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-"
	return Field{
		Name: name, Doc: doc, Rule: "a string of 1 to 64 letters, digits, '_', '.', ':' and '-'",
		Schema: `"type":"string","minLength":1,"maxLength":64,"pattern":"^[A-Za-z0-9_.:-]+$"`,
		Set: func(v jsontext.Value) bool {
			return Decode(v, into) && *into != "" && len(*into) <= 64 && strings.Trim(*into, alphabet) == ""
		},
	}
}

// Cursor is the optional field of a tool that pages.
func Cursor(into *string) Field {
	return Optional(Token("cursor", "The previous page's next_cursor. Leave it out for the first page.", into))
}

// Reason is the optional field in which an agent tells the operator why it asks.
func Reason(into *string) Field {
	return Field{
		Name: "reason", Doc: "Shown to the operator: what you need from it, and why.", Rule: "a string of at most 500 characters",
		Schema: `"type":"string","maxLength":500`, Optional: true,
		Set: func(v jsontext.Value) bool { return Decode(v, into) && fits(*into, 500) },
	}
}

// WaitSeconds is the optional field of a tool that can wait.
func WaitSeconds(into *int) Field {
	return Optional(Whole("wait_seconds", "How long to wait. The call returns as soon as the wait is over.", 0, 45, func(n int64) { *into = int(n) }))
}

// Whole is a field for a whole number from least to most.
func Whole(name, doc string, least, most int64, set func(int64)) Field {
	return Field{
		Name: name, Doc: doc, Rule: fmt.Sprintf("a whole number from %d to %d", least, most),
		Schema: fmt.Sprintf(`"type":"integer","minimum":%d,"maximum":%d`, least, most),
		Set: func(v jsontext.Value) bool {
			var n float64
			ok := Decode(Unquote(v), &n) && n >= float64(least) && n <= float64(most)
			set(int64(n))
			return ok && float64(int64(n)) == n
		},
	}
}

// Choice is a field for one of a few words.
func Choice[T ~string](name, doc string, into *T, words ...T) Field {
	var texts []string
	for _, word := range words {
		texts = append(texts, string(word))
	}
	last := len(texts) - 1
	return Field{
		Name: name, Doc: doc, Rule: strings.Join(texts[:last], ", ") + " or " + texts[last],
		Schema: `"type":"string","enum":` + string(Encode(texts)),
		Set:    func(v jsontext.Value) bool { return Decode(v, into) && slices.Contains(words, *into) },
	}
}

// ObjectSchema gives the members of a closed object's schema.
func ObjectSchema(fields []Field) string {
	var properties, required []string
	for _, f := range fields {
		properties = append(properties, strconv.Quote(f.Name)+":{"+f.Schema+`,"description":`+strconv.Quote(f.Doc+" Must be "+f.Rule+".")+"}")
		if !f.Optional {
			required = append(required, strconv.Quote(f.Name))
		}
	}
	schema := `"type":"object","properties":{` + strings.Join(properties, ",") + `},"additionalProperties":false`
	if required != nil {
		schema += `,"required":[` + strings.Join(required, ",") + "]"
	}
	return schema
}
