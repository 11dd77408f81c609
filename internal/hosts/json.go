package hosts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tailscale/hujson"
)

// maxOpenBrackets keeps the parser, which recurses, within its stack.
const maxOpenBrackets = 1 << 20

// jsonFormat is a config in JSON, perhaps with comments and trailing commas.
type jsonFormat struct {
	section string // the top-level key that holds the servers
	kind    string // the entry's "type", if the client wants one
	oneList bool   // "command" holds the arguments too
}

func parseJSON(text []byte) (hujson.Value, error) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxOpenBrackets {
		return hujson.Value{}, fmt.Errorf("it has more than %d lists and objects", maxOpenBrackets)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}" + lineEnd(text))
	}
	root, err := hujson.Parse(text)
	if err != nil {
		// The parser's own words can quote the file, which may hold tokens.
		where, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return root, fmt.Errorf("it is not valid JSON at %s", where)
	}
	return root, nil
}

func (jsonFormat) plain(text []byte) bool {
	root, err := parseJSON(text)
	return err == nil && root.IsStandard()
}

func (f jsonFormat) entry(text []byte) (*Entry, error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	value := &root
	for _, name := range []string{f.section, serverName} {
		if value, err = member(value, name); value == nil {
			return nil, err
		}
	}
	standard := value.Clone() // value shares its bytes with text
	standard.Standardize()
	return decodeEntry(standard.Pack())
}

// member finds name in an object. Clients disagree on a repeated name, so that is an error.
func member(parent *hujson.Value, name string) (found *hujson.Value, err error) {
	object, ok := parent.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf("what should hold %q is not a JSON object", name)
	}
	for i, m := range object.Members {
		if m.Name.Value.(hujson.Literal).String() != name {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("it has %q twice", name)
		}
		found = &object.Members[i].Value
	}
	return found, nil
}

// words is a list of strings, or a single one.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(w))
}

func decodeEntry(data []byte) (*Entry, error) {
	e := struct {
		Command  words             `json:"command"`
		Args     []string          `json:"args"`
		URL      string            `json:"url"`
		HTTPURL  string            `json:"httpUrl"`
		Headers  map[string]string `json:"headers"`
		Enabled  bool              `json:"enabled"`
		Disabled bool              `json:"disabled"`
	}{Enabled: true}
	if data = bytes.TrimSpace(data); data[0] != '{' || json.Unmarshal(data, &e) != nil {
		return nil, errors.New(`its entry "` + serverName + `" has a repeated key or a value of the wrong type`)
	}
	return &Entry{append(e.Command, e.Args...), cmp.Or(e.URL, e.HTTPURL), hasPastedBearer(e.Headers), e.Disabled || !e.Enabled}, nil
}

func (f jsonFormat) set(text []byte, command []string) ([]byte, error) {
	old, err := f.entry(text)
	if err != nil || old != nil && slices.Equal(old.Command, command) {
		return text, err
	}
	root, _ := parseJSON(text) // entry has parsed it
	l := layoutOf(&root, lineEnd(text))
	entry := l.object(l.object(&root, f.section, 1), serverName, 2)
	put := func(name string, value hujson.ValueTrimmed) { l.slot(entry, name, 3).Value = value }
	if f.kind != "" {
		put("type", hujson.String(f.kind))
	}
	if f.oneList {
		put("command", list(command))
	} else {
		put("command", hujson.String(command[0]))
		put("args", list(command[1:]))
	}
	return root.Pack(), nil
}

func list(items []string) *hujson.Array {
	array := &hujson.Array{}
	for i, item := range items {
		array.Elements = append(array.Elements, hujson.Value{BeforeExtra: hujson.Extra(" ")[:min(i, 1)], Value: hujson.String(item)})
	}
	return array
}

// layout is how a file breaks and indents its lines, which added members follow.
type layout struct{ lineEnd, indent string }

func layoutOf(root *hujson.Value, lineEnd string) layout {
	if members := root.Value.(*hujson.Object).Members; len(members) > 0 {
		before := string(members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(before, '\n'); i >= 0 && strings.TrimSpace(before[i:]) == "" {
			return layout{lineEnd, before[i+1:]}
		}
	}
	return layout{lineEnd, "  "}
}

func (l layout) newLine(depth int) string { return l.lineEnd + strings.Repeat(l.indent, depth) }

// object is slot for a member that is an object.
func (l layout) object(parent *hujson.Value, name string, depth int) *hujson.Value {
	value := l.slot(parent, name, depth)
	if value.Value == nil {
		value.Value = &hujson.Object{}
	}
	return value
}

// slot returns the named member's value, after adding the member at the end if it is missing.
func (l layout) slot(parent *hujson.Value, name string, depth int) *hujson.Value {
	if found, _ := member(parent, name); found != nil {
		return found
	}
	object := parent.Value.(*hujson.Object)
	// Comments before the closing brace stay with the member that they followed.
	comments := bytes.TrimRight(object.AfterExtra, " \t\r\n")
	added := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(string(comments) + l.newLine(depth)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" ")},
	}
	object.AfterExtra = hujson.Extra(l.newLine(depth - 1))
	object.Members = append(object.Members, added)
	return &object.Members[len(object.Members)-1].Value
}
