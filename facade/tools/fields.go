package tools

import (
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
	return Field{
		Name: "wait_seconds", Doc: "How long to wait. The call returns as soon as the wait is over.", Rule: "a whole number from 0 to 45",
		Schema: `"type":"integer","minimum":0,"maximum":45`, Optional: true,
		Set: func(v jsontext.Value) bool {
			var seconds float64
			ok := Decode(Unquote(v), &seconds) && seconds >= 0 && seconds <= 45
			*into = int(seconds)
			return ok && float64(*into) == seconds
		},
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
