package tools_test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"glados-agent/facade/tools"
)

func TestTheReferenceIsGeneratedFromTheCatalog(t *testing.T) {
	frame, err := os.ReadFile("testdata/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	var overview, sections strings.Builder
	for _, tool := range catalog.Tools {
		fmt.Fprintf(&overview, "| [`%s`](#%[1]s) | %s | %s |\n", tool.Name, tool.Title, cmp.Or(tool.Route, "none"))
		describe(&sections, tool)
	}
	page := strings.NewReplacer("{{overview}}\n", overview.String(), "{{tools}}\n", sections.String()).Replace(string(frame))
	pinned(t, "../../docs/tools.md", []byte(page))

	source, err := os.ReadFile("call.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
		if !strings.Contains(page, "| `"+code[1]+"` |") {
			t.Errorf("the reference does not explain %s", code[1])
		}
	}
}

func describe(w io.Writer, tool tools.Tool) {
	fmt.Fprintf(w, "\n### %s\n\n%s\n", tool.Name, tool.Description)
	for i, f := range tool.Fields[:len(tool.Fields)-1] { // the frame explains the last, node
		if i == 0 {
			fmt.Fprint(w, "\n| Argument | Meaning | Must be |\n|---|---|---|\n")
		}
		optional := ""
		if f.Optional {
			optional = " (optional)"
		}
		fmt.Fprintf(w, "| `%s`%s | %s | %s |\n", f.Name, optional, f.Doc, strings.NewReplacer("_", `\_`, "*", `\*`).Replace(f.Rule))
	}
	fmt.Fprint(w, "\n| Reply field | Why it needs no release |\n|---|---|\n")
	for _, f := range replyFields(tool.Reply, "", "") {
		if !strings.Contains(f.Path, "parameters.") { // their parent's words cover them
			fmt.Fprintf(w, "| `%s` | %s |\n", f.Path, f.Low)
		}
	}
}
