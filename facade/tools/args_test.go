package tools_test

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
)

const marker = "MARKER7f3a"

// good is a value that the schema allows.
func (s schema) good() string {
	switch {
	case s.Type == "array":
		return "[]"
	case s.Type == "integer":
		return "1"
	case s.Enum != nil:
		return strconv.Quote(s.Enum[0])
	}
	return strconv.Quote(strings.Repeat("a", cmp.Or(s.MaxLength, 24)))
}

// bad lists values that the schema forbids.
func (s schema) bad() []string {
	bad := []string{"true", `{"` + marker + `":1}`, `[["` + marker + `"]]`, "[null]", "1.5", "-1", "1e999", "\"\xff\"", `"\ud800"`}
	if s.Maximum != nil {
		bad = append(bad, strconv.Itoa(*s.Maximum+1), strconv.Itoa(*s.Minimum-1))
	}
	if s.Type != "string" {
		return append(bad, strconv.Quote(marker))
	}
	bad = append(bad, "1", strconv.Quote(marker+strings.Repeat("a", max(s.MaxLength+1-len(marker), 0))))
	if s.Pattern != "" || s.Enum != nil {
		bad = append(bad, `""`, `"../`+marker+`"`, `"a b"`, `"aaaaaaaaaaaaaaaaaaaaaaa\n"`)
	}
	return bad
}

// call gives the arguments that the tool requires, less the one named, and then more.
func call(s schema, without string, more ...string) []byte {
	var members []string
	for _, name := range s.Required {
		if name != without {
			members = append(members, strconv.Quote(name)+":"+s.Properties[name].good())
		}
	}
	return []byte("{" + strings.Join(append(members, more...), ",") + "}")
}

func refused(t *testing.T, tool *tools.Tool, raw []byte) {
	t.Helper()
	if _, failure := tool.Parse(raw); failure == nil || failure.Code != tools.InvalidArgument || strings.Contains(failure.Advice, marker) {
		t.Errorf("%s %.200s: %v", tool.Name, raw, failure)
	}
}

func canonical(t *testing.T, tool *tools.Tool, raw []byte) string {
	t.Helper()
	args, failure := tool.Parse(raw)
	if failure != nil {
		t.Errorf("%s %.200s: %v", tool.Name, raw, failure)
	}
	if routed, ok := args.(tools.Routed); ok {
		return canonical(t, tool, routed.Arguments)
	}
	return string(tools.Encode(args))
}

func TestParseHoldsEveryArgumentToItsSchema(t *testing.T) {
	for _, tool := range catalog.Tools {
		s := schemaOf(t, tool)
		for name, property := range s.Properties {
			key := strconv.Quote(name) + ":"
			canonical(t, &tool, call(s, name, key+property.good()))
			for _, value := range property.bad() {
				refused(t, &tool, call(s, name, key+value))
			}
			refused(t, &tool, call(s, name, key+property.good(), key+property.good()))
			refused(t, &tool, call(s, name, strings.ToUpper(key)+property.good()))
			if slices.Contains(s.Required, name) {
				refused(t, &tool, call(s, name))
				refused(t, &tool, call(s, name, key+"null"))
			} else if canonical(t, &tool, call(s, "", key+"null")) != canonical(t, &tool, call(s, "")) {
				t.Errorf("%s: a null %s does not count as left out", tool.Name, name)
			}
		}
	}
}

func TestParseTakesOneClosedObject(t *testing.T) {
	for _, tool := range catalog.Tools {
		s := schemaOf(t, tool)
		whole := string(call(s, ""))
		for _, raw := range []string{"[]", `"` + marker + `"`, "1", "{", whole + whole, whole + strings.Repeat(" ", tools.MaxArguments), strings.Repeat("[", 50_000)} {
			refused(t, &tool, []byte(raw))
		}
		for _, member := range []string{`"` + marker + `":1`, `"` + marker + `":null`, `"wait_for_previous":"` + marker + `"`} {
			refused(t, &tool, call(s, "", member))
		}
		if canonical(t, &tool, call(s, "", `"wait_for_previous":true`)) != canonical(t, &tool, []byte(whole)) {
			t.Errorf("%s: wait_for_previous is not dropped", tool.Name)
		}
		if s.Required == nil && canonical(t, &tool, nil)+canonical(t, &tool, []byte("null")) != "{}{}" {
			t.Errorf("%s: no arguments are not an empty object", tool.Name)
		}
	}
}

func submit(more string) []byte { return []byte(`{"bundle_id":"b","name":"n",` + more + "}") }

func TestNumbersKeepTheirText(t *testing.T) {
	tool := catalog.Find(sweeps.SubmitExperiment)
	want := string(submit(`"parameters":[{"name":"x","min":"0.10","max":"9007199254740993","step":"1E-05","default":"-1","values":["1.0","true","1e999"]}]`))
	list := `[{"name":"x","min":0.10,"max":9007199254740993,"step":1E-05,"default":-1,"values":[1.0,true,1e999]}]`
	for _, raw := range [][]byte{[]byte(want), submit(`"parameters":` + list), submit(`"parameters":` + strconv.Quote(list))} {
		if got := canonical(t, tool, raw); got != want {
			t.Errorf("%s gives %s", raw, got)
		}
	}
}

func TestParseRefusesBadNamesTagsAndParameters(t *testing.T) {
	tool := catalog.Find(sweeps.SubmitExperiment)
	for _, name := range []string{`"*"`, `" "`, `"a\nb"`, `"a\u0000"`, `"a\u001b[2J"`, `"a\u0085"`, `"a\u2028"`} {
		refused(t, tool, []byte(`{"bundle_id":"b","name":`+name+"}"))
	}
	for _, tags := range []string{`""`, `"a\nb"`, `1`, strconv.Quote(strings.Repeat("a", 41)), strings.Repeat(`"a",`, 10) + `"a"`} {
		refused(t, tool, submit(`"tags":[`+tags+"]"))
	}
	for _, entry := range []string{
		`"min":1`, `"name":"x","` + marker + `":1`, `"name":"x","Min":1`, `"name":"x","min":1,"min":2`, `"name":"x","min":[1]`, `"name":"x","values":[null]`,
		`"name":"x","values":"1"`, `"name":"x\ny"`, `"name":"x","min":` + strings.Repeat("1", 201), `"name":"x","values":[` + strings.Repeat("1,", 2000) + "1]",
	} {
		refused(t, tool, submit(`"parameters":[{`+entry+"}]"))
	}
}

// Whatever is accepted has a canonical form that is accepted as itself, which approvals and replays rest on.
func FuzzParse(f *testing.F) {
	for i, tool := range catalog.Tools {
		f.Add(uint8(i), call(schemaOf(f, tool), ""))
		f.Add(uint8(i), submit(`"tags":"[\"a\"]","parameters":[{"name":"x","min":0.10,"values":[]}],"request_id":null`))
	}
	f.Fuzz(func(t *testing.T, which uint8, raw []byte) {
		tool := &catalog.Tools[int(which)%len(catalog.Tools)]
		args, failure := tool.Parse(raw)
		if failure != nil {
			if failure.Code != tools.InvalidArgument || len(failure.Advice) > 200 {
				t.Fatal(failure)
			}
			return
		}
		if first := tools.Encode(args); canonical(t, tool, first) != string(first) {
			t.Fatalf("%s is not its own canonical form", first)
		}
	})
}

func FuzzCutText(f *testing.F) {
	f.Add("a\x01\"\\\n😀é\u2028\x7f", uint8(3), true)
	f.Add(strings.Repeat("😀", 9), uint8(1), false)
	f.Fuzz(func(t *testing.T, text string, extra uint8, last bool) {
		text, room := strings.ToValidUTF8(text, "?"), 12+int(extra)
		cut := string(tools.CutText([]byte(text), room, last))
		if !strings.HasPrefix(text, cut) || !utf8.ValidString(cut) || len(tools.Encode(cut)) > room+len(`""`) || cut == "" && len(text) > room {
			t.Fatalf("%q in %d bytes gives %q", text, room, cut)
		}
	})
}
