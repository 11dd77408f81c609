package tools_test

import (
	"bytes"
	"flag"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/experiment"
)

var update = flag.Bool("update", false, "rewrite the pinned catalog and the tool reference")

// pinned holds a file to what the catalog gives now.
func pinned(t *testing.T, path string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is not what the catalog gives (%v); run go test ./facade/tools -update, and review the diff", path, err)
	}
}

// replyField is one field of a reply, at any depth.
type replyField struct {
	Path string `json:"field"`
	Type string `json:"type"`
	Low  string `json:"low"`
}

// coveredByParent are the types whose fields the tag of the field that holds them argues for.
var coveredByParent = []reflect.Type{reflect.TypeFor[experiment.Offer](), reflect.TypeFor[experiment.Override]()}

func replyFields(reply reflect.Type, prefix, parentLow string) (fields []replyField) {
	for f := range reply.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		field, inner := replyField{prefix + name, f.Type.String(), f.Tag.Get("low")}, f.Type
		if slices.Contains(coveredByParent, reply) {
			field.Low = parentLow
		}
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		switch fields = append(fields, field); inner.Kind() {
		case reflect.Struct:
			fields = append(fields, replyFields(inner, field.Path+".", field.Low)...)
		case reflect.String, reflect.Bool, reflect.Int, reflect.Int64:
		default: // a map, an interface or bytes could carry anything
			fields[len(fields)-1].Low = ""
		}
	}
	return fields
}

func TestEveryReplyFieldIsArguedToBeLow(t *testing.T) {
	for _, tool := range catalog.Tools {
		for _, f := range replyFields(tool.Reply, "", "") {
			if !strings.HasSuffix(f.Low, ".") {
				t.Errorf("%s: %s needs a plain type, and a low tag that is a sentence", tool.Name, f.Path)
			}
		}
	}
}

// schema is all that an input schema may say.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description"`
	Properties  map[string]schema `json:"properties"`
	Additional  *bool             `json:"additionalProperties"`
	Required    []string          `json:"required"`
	Items       *schema           `json:"items"`
	MaxItems    int               `json:"maxItems"`
	Enum        []string          `json:"enum"`
	Pattern     string            `json:"pattern"`
	MinLength   int               `json:"minLength"`
	MaxLength   int               `json:"maxLength"`
	Minimum     *int              `json:"minimum"`
	Maximum     *int              `json:"maximum"`
}

func schemaOf(tb testing.TB, tool tools.Tool) (s schema) {
	tb.Helper()
	if err := json.Unmarshal(tool.InputSchema, &s, json.RejectUnknownMembers(true)); err != nil {
		tb.Fatalf("%s: %v", tool.Name, err)
	}
	return s
}

var (
	idPattern     = regexp.MustCompile(`^\^\[[\w.:-]+\](\{\d+\}|\+)\$$`)
	forbiddenName = regexp.MustCompile(`path|file|dir|url|uri|host|route|command|script|token`)
)

// faults lists what in a schema is not closed and bounded.
func (s schema) faults(path string) (faults []string) {
	var sound bool
	switch s.Type {
	case "object":
		sound = s.Additional != nil && !*s.Additional
		for name, member := range s.Properties {
			sound = sound && (!forbiddenName.MatchString(name) || name == "file_id" && idPattern.MatchString(member.Pattern)) && member.Description != ""
			faults = append(faults, member.faults(path+"."+name)...)
		}
	case "array":
		sound, faults = true, s.Items.faults(path+"[]")
	case "string":
		sound = s.Enum != nil || idPattern.MatchString(s.Pattern) || s.MaxLength > 0 && s.MaxLength <= 500
		// A change's text is longer. It is only ever shown to the operator as a diff.
		sound = sound || strings.HasPrefix(path, "propose_change.edits[].") && s.MaxLength > 0 && s.MaxLength < tools.MaxArguments
	case "integer":
		sound = s.Minimum != nil && s.Maximum != nil
	}
	if !sound {
		faults = append(faults, path)
	}
	return faults
}

func TestEveryArgumentIsAnIDEnumNumberOrBoundedText(t *testing.T) {
	for _, tool := range catalog.Tools {
		for _, path := range schemaOf(t, tool).faults(tool.Name) {
			t.Errorf("%s is open, unbounded, undescribed or named like a path", path)
		}
	}
}

func TestTheCatalogIsPinned(t *testing.T) {
	type pin struct {
		Name, Title, Description, Route   string
		ReadOnly, Destructive, Idempotent bool
		Input                             jsontext.Value
		Reply                             []string
	}
	var pins []pin
	for _, tool := range catalog.Tools {
		p := pin{tool.Name, tool.Title, tool.Description, tool.Route, tool.ReadOnly, tool.Destructive, tool.Idempotent, tool.InputSchema, nil}
		for _, f := range replyFields(tool.Reply, "", "") {
			p.Reply = append(p.Reply, f.Path+" "+f.Type)
		}
		pins = append(pins, p)
	}
	text, err := json.Marshal(pins, jsontext.WithIndent(" "))
	if err != nil {
		t.Fatal(err)
	}
	pinned(t, "testdata/catalog.json", append(text, '\n'))
}

var catalog = facade.Catalog(new(sweeps.Module), new(resources.Module))
