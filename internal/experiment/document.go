package experiment

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxSize bounds a file, both as written and with its aliases expanded.
	MaxSize  = 1 << 20
	maxDepth = 16
)

// pattern compiles on first use, to keep the program's start quick.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var syntaxError = pattern(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// load returns the document's root, with no alias left under it, or nil after a fault.
func (r *report) load(data []byte) *yaml.Node {
	if len(data) > MaxSize {
		r.fault(0, "the file is larger than %d MiB", MaxSize>>20)
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			r.syntaxFault(data, err)
			return nil
		}
		if n := document.Content[0]; !isNull(n) && root != nil {
			r.fault(n.Line, "a second YAML document starts here; the file may have only one")
			return nil
		} else if !isNull(n) {
			root = n
		}
	}
	if root == nil {
		r.fault(0, "the file is empty")
		return nil
	}
	if budget := MaxSize; !r.expand(root, 0, &budget) {
		return nil
	}
	return root
}

func (r *report) syntaxFault(data []byte, err error) {
	parts := syntaxError().FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	r.fault(line, "not valid YAML: %.200s", parts[2])
	// Two leftovers of copying from a web page, which the parser's words do not point to.
	if before, _, found := bytes.Cut(data, []byte("\u00a0")); found {
		r.fault(1+bytes.Count(before, []byte("\n")), "there is a no-break space here; type a plain one")
	}
	if bytes.HasPrefix(data, []byte("```")) {
		r.fault(1, "remove the ``` lines around the file")
	}
}

// expand replaces the aliases under n with what they name, and reports whether the result is within bounds.
func (r *report) expand(n *yaml.Node, depth int, budget *int) bool {
	*budget -= 1 + len(n.Value)
	switch {
	case depth > maxDepth:
		r.fault(n.Line, "nested more than %d levels deep", maxDepth)
	case *budget < 0:
		r.fault(n.Line, "aliases make the file larger than %d MiB", MaxSize>>20)
	case n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}, n.Tag):
		r.fault(n.Line, "the tag %.40s is not supported; quote the value", n.Tag)
	default:
		for i, child := range n.Content {
			if child.Kind == yaml.AliasNode {
				n.Content[i] = child.Alias
			}
			if !r.expand(n.Content[i], depth+1, budget) {
				return false
			}
		}
		return true
	}
	return false
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// mapping is a YAML mapping whose faults go to a report.
type mapping struct {
	*report
	line    int
	subject string // starts each message, such as `parameter "x": `
	entries map[string]entry
}

type entry struct {
	line  int // of the key
	order int // among the keys
	node  *yaml.Node
}

func (r *report) mapping(n *yaml.Node, what string) (mapping, bool) {
	m := mapping{report: r, line: n.Line, entries: map[string]entry{}}
	if n.Kind != yaml.MappingNode {
		r.fault(n.Line, "%s must be made of \"key: value\" lines", what)
		return m, false
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, node := pair[0], pair[1]
		first, repeated := m.entries[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			r.fault(key.Line, "a key must be plain text; quote text that starts with { or [")
		case key.ShortTag() == "!!merge" && node.Kind == yaml.SequenceNode:
			merged = append(merged, node.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, node)
		case repeated:
			r.fault(key.Line, "%.40q is already set on line %d", key.Value, first.line)
		default:
			m.entries[key.Value] = entry{key.Line, len(m.entries), node}
		}
	}
	for _, node := range merged {
		base, _ := r.mapping(node, "what << merges")
		for _, key := range base.keys() {
			if e := base.entries[key]; !m.has(key) {
				m.entries[key] = entry{e.line, len(m.entries), e.node}
			}
		}
	}
	return m, true
}

func (m mapping) has(key string) bool {
	_, ok := m.entries[key]
	return ok
}

// keys lists the keys in the order written.
func (m mapping) keys() []string {
	keys := make([]string, len(m.entries))
	for key, e := range m.entries {
		keys[e.order] = key
	}
	return keys
}

// lineOf is the key's line, or the mapping's if it lacks the key.
func (m mapping) lineOf(key string) int {
	if e, ok := m.entries[key]; ok {
		return e.line
	}
	return m.line
}

func (m mapping) wrong(key, problem string) {
	m.fault(m.lineOf(key), "%s%s %s", m.subject, key, problem)
}

func (m mapping) warn(key, problem string) {
	m.warnings.add(m.lineOf(key), "%s%s %s", m.subject, key, problem)
}

// get returns nil for a key that is absent or has no value.
func (m mapping) get(key string) *yaml.Node {
	if e, ok := m.entries[key]; ok && !isNull(e.node) {
		return e.node
	}
	return nil
}

// require reports whether the key has a value. The example is shown if it has none.
func (m mapping) require(key, example string) bool {
	if m.get(key) == nil {
		m.wrong(key, "is missing; write, for example, "+key+": "+example)
	}
	return m.get(key) != nil
}

// text returns a single value as it is spelled, or "".
func (m mapping) text(key string) string {
	n := m.get(key)
	if n == nil {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		m.wrong(key, "must be text; quote text that starts with { or [")
	}
	return n.Value
}

// list returns the items of a list, and whether the key holds one.
func (m mapping) list(key string) ([]*yaml.Node, bool) {
	n := m.get(key)
	if n == nil {
		return nil, false
	}
	if n.Kind != yaml.SequenceNode {
		m.wrong(key, "must be a list, such as [a, b]")
		return nil, false
	}
	return n.Content, true
}

// flag takes the words that GLADOS takes for true and false. An absent key is false.
func (m mapping) flag(key string) bool {
	if m.get(key) == nil {
		return false
	}
	switch strings.ToLower(m.value(m.get(key)).text) {
	case "true", "t", "yes", "y", "on", "1":
		return true
	case "false", "f", "no", "n", "off", "0":
	default:
		m.wrong(key, "must be true or false")
	}
	return false
}

func (m mapping) warnUnknown(known []string) {
	for key, guess := range m.unknown(known) {
		m.warnings.add(m.lineOf(key), "%sunknown key %.40q is ignored%s", m.subject, key, guess)
	}
}

// unknown yields each key that is not known, and a question about the known key that it resembles.
func (m mapping) unknown(known []string) iter.Seq2[string, string] {
	return func(yield func(key, guess string) bool) {
		for _, key := range sortedKeys(m.entries) {
			if slices.Contains(known, key) {
				continue
			}
			guess := ""
			if i := slices.IndexFunc(known, func(k string) bool { return resembles(key, k) }); i >= 0 {
				guess = "; did you mean " + known[i] + "?"
			}
			if !yield(key, guess) {
				return
			}
		}
	}
}

// resembles reports whether the words differ, case and separators aside, only in one run of up to two letters.
func resembles(typed, known string) bool {
	a, b := strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(typed)), strings.ToLower(strings.ReplaceAll(known, "_", ""))
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= min(2, len(known)-1)
}
