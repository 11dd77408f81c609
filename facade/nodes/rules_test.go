package nodes

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/facade"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
)

// These tests fail when a module's replies outgrow textRules, which would then drop what an honest node says.

var catalog = facade.Catalog(new(sweeps.Module), new(resources.Module))

func TestEveryTextFieldHasARuleAndEveryRuleAField(t *testing.T) {
	used := map[string]bool{}
	var walk func(field reflect.Type, parent, name string)
	walk = func(field reflect.Type, parent, name string) {
		switch field.Kind() {
		case reflect.Pointer, reflect.Slice:
			walk(field.Elem(), parent, name)
		case reflect.Struct:
			for f := range field.Fields() {
				member, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				walk(f.Type, name, member)
			}
		case reflect.String:
			if used[name], used[parent+"."+name] = true, true; ruleFor(parent, name) == nil && name != "agent" { // sift knows the agent
				t.Errorf("textRules lacks %s, in %s", name, parent)
			}
		}
	}
	for _, tool := range catalog.Tools {
		walk(tool.Reply, "", "")
	}
	for key := range textRules {
		if !used[key] {
			t.Errorf("no reply has %s", key)
		}
	}
}

func TestEveryDeclaredWordPasses(t *testing.T) {
	words := map[string][]string{}
	// Each row has a reply's field, and the package and the start of the constants that it can hold.
	for _, c := range [][3]string{
		{"status", "internal/glados", `\w+ +Status`}, {"status", "facade/resources", `\w+ +Status`},
		{"kind", "handoff/view", `\w+ +Kind`}, {"kind", "facade/policy", `\w+ +Kind`},
		{"state", "handoff", `\w+ +State`}, {"state", "facade", `\w+ +approvalState`},
		{"server", "facade/sweeps", `\w+ +ServerKind`}, {"preset", "facade/policy", `\w+ +Preset`}, {"pairing", "facade/policy", `\w+ +Pairing`},
		{"method", "internal/experiment", `\w+ +Method`}, {"goal", "internal/experiment", `\w+ +Goal`},
		{"scale", "internal/experiment", `\w+ +Scale`}, {"type", "internal/experiment", `type[A-Z]\w+`},
	} {
		declared := constants(t, c[1], c[2])
		if words[c[0]] = append(words[c[0]], declared...); declared == nil {
			t.Errorf("%s declares no %s", c[1], c[2])
		}
	}
	for _, tool := range catalog.Tools {
		var schema struct {
			Properties map[string]struct {
				Enum []string `json:"enum"`
			} `json:"properties"`
		}
		if err := json.Unmarshal(tool.InputSchema, &schema); err != nil {
			t.Fatal(err)
		}
		words["tool"] = append(words["tool"], tool.Name)
		words["actions"] = append(words["actions"], schema.Properties["action"].Enum...)
	}
	neverShown := []string{"FAILED", "kept", "paramgroup"}
	for field, all := range words {
		for _, word := range all {
			if passes := textRules[field](word); passes == slices.Contains(neverShown, word) {
				t.Errorf("the rule for %s gives %t for %q", field, passes, word)
			}
		}
	}
}

// constants returns the values of a package's strings whose declarations begin so.
func constants(t *testing.T, dir, start string) (values []string) {
	declaration := regexp.MustCompile(`(?m)^(?:\t|const )` + start + ` += "([\w-]+)"`)
	paths, _ := filepath.Glob(filepath.Join("../..", dir, "*.go"))
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			values = append(values, string(match[1]))
		}
	}
	return values
}
