package experiment

import "strings"

// maxConfig bounds one trial's config.
const maxConfig = 4 << 20

// template is the manifest's dumbTextArea, in which {name} stands for a key's value.
type template struct {
	text string
	line int
	keys []key
}

func placeholder(name string) string { return "{" + name + "}" }

func (t template) uses(k key) bool { return strings.Contains(t.text, placeholder(k.name)) }

// filler replaces each placeholder with its key's text. It does not look inside the texts.
func (t template) filler(texts []string) *strings.Replacer {
	pairs := make([]string, 0, 2*len(texts))
	for i, k := range t.keys {
		pairs = append(pairs, placeholder(k.name), texts[i])
	}
	return strings.NewReplacer(pairs...)
}

// largest is about the size of the largest config.
func (t template) largest() int {
	size := len(t.text)
	for _, k := range t.keys {
		longest := maxNumberText
		for _, v := range k.values {
			longest = max(longest, len(v.text))
		}
		size += longest * (1 + strings.Count(t.text, placeholder(k.name)))
	}
	return size
}

// checkRefills notes the values that hold a later key's placeholder, which GLADOS would fill in too.
func (t template) checkRefills(r *report) {
	var pairs []string
	for i := len(t.keys) - 1; i >= 0; i-- {
		k, later := t.keys[i], strings.NewReplacer(pairs...)
		for _, v := range k.values {
			if strings.Contains(v.text, "{") && later.Replace(v.text) != v.text {
				r.stock.add(k.line, "GLADOS would fill in the placeholder inside the value %.40q", v.text)
			}
		}
		if t.uses(k) {
			pairs = append(pairs, placeholder(k.name), "")
		}
	}
}
