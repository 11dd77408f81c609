package metrics

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxWords bounds a printed name.
const maxWords = 5

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	// A qualifier always belongs to the name that follows it: "val loss" is not "loss".
	qualifiers = wordSet("train training val valid validation dev test testing eval evaluation best avg average mean total min max std")
	// A filler ends the prose or the logger's prefix before a name.
	fillers = wordSet("info debug warning warn error critical with and done finished complete completed is was got has reached")
)

// nameBefore returns the name that label ends with. If it may be a phrase, that
// is all the words since the last punctuation; otherwise it is one, and its qualifiers.
func nameBefore(label string, phrase bool, wanted string) string {
	start := len(label) - len(lastWord(label))
	if open := strings.LastIndexByte(label[max(0, len(label)-maxName):], '('); strings.HasSuffix(label, ")") && open >= 0 { // as in "accuracy (test)"
		before := strings.TrimSuffix(label[:max(0, len(label)-maxName)+open], " ")
		if start = len(before) - len(lastWord(before)); start == len(before) {
			return ""
		}
	}
	last := label[start:]
	if last == "" || strings.HasSuffix(last, ".py") {
		return ""
	}
	phrase = phrase && !strings.ContainsAny(last, "_/.")
	for words := 1; words < maxWords && start > 1 && label[start-1] == ' '; words++ {
		word := lastWord(label[:start-1])
		lower := strings.ToLower(word)
		if word == "" || !qualifiers[lower] && (!phrase || fillers[lower] && (lower != "error" || word != lower)) || word[len(word)-1] == '.' {
			break
		}
		start -= len(word) + 1
	}
	name := label[start:]
	switch {
	case len(wanted) > len(name) && strings.HasSuffix(label, wanted) && lastWord(label[:len(label)-len(wanted)]) == "":
		return wanted
	case len(name) == len("final ")+len(wanted) && strings.EqualFold(name[:len("final ")], "final ") && strings.HasSuffix(name, wanted):
		return wanted
	}
	return name
}

// lastWord returns the word that text ends with, if it begins with a letter. A flag, a path and a number are not words.
func lastWord(text string) string {
	start := len(text)
	for start > 0 && len(text)-start <= maxName {
		r, size := utf8.DecodeLastRuneInString(text[:start])
		if !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune("_/.-@^", r) {
			break
		}
		start -= size
	}
	word := text[start:]
	if dots := strings.LastIndex(word, ".."); dots >= 0 { // as in "training...loss"
		word = word[dots+2:]
	}
	if first, _ := utf8.DecodeRuneInString(word); !unicode.IsLetter(first) && first != '_' {
		return ""
	}
	return word
}

// trimRuleRight removes the spaces, and the rule of a table, between a name and its value.
func trimRuleRight(text string) string {
	text = strings.TrimRight(text, " \t")
	return strings.TrimRight(strings.TrimSuffix(strings.TrimSuffix(text, "│"), "|"), " ")
}
