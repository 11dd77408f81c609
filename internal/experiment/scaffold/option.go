package scaffold

import (
	"bytes"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// Style is how an option reaches its program.
type Style string

// The styles.
const (
	Flag     Style = "flag"     // --name=value
	Spaced   Style = "spaced"   // --name value
	Switch   Style = "switch"   // --name, or nothing
	Short    Style = "short"    // -n value
	Position Style = "position" // value
	Hydra    Style = "hydra"    // name=value
	Wandb    Style = "wandb"    // wandb.config
	Env      Style = "env"      // a variable
)

// Type is the type of an option's values. It is empty if it is not known.
type Type string

// The types that can be swept.
const (
	Bool  Type = "bool"
	Int   Type = "int"
	Float Type = "float"
	Text  Type = "text"
)

// Option is one setting of a program. The program chose all of its text.
type Option struct {
	Name     string   `json:"name"`
	Style    Style    `json:"style"`
	Flag     string   `json:"flag"` // of a Short
	Type     Type     `json:"type"`
	Default  *string  `json:"default"`
	Choices  []string `json:"choices"`
	Required bool     `json:"required"`
}

// Usage is what a program takes.
type Usage struct {
	Words   []string `json:"words"` // a subcommand, before the options
	Options []Option `json:"options"`
}

//go:embed probe.py
var probeScript string

const probeMark = "options of the program: "

// Probe is a sweep file whose one trial prints the usage of a Python program, for ReadUsage.
func (p Program) Probe(seconds int) []byte {
	f := file{program: p, timeout: seconds}
	f.command = []string{"${interpreter}", "-c", probeScript, probeMark, p.File}
	if p.Module != "" {
		f.command = append(f.command, p.Module)
	}
	return f.marshal()
}

// ReadUsage finds the usage in what a Probe printed.
func ReadUsage(stdout []byte) (u Usage, found bool) {
	start := bytes.LastIndex(stdout, []byte("\n"+probeMark))
	if start < 0 {
		return u, false
	}
	line, _, _ := bytes.Cut(stdout[start+1+len(probeMark):], []byte("\n"))
	if json.Unmarshal(line, &u) != nil {
		return Usage{}, false
	}
	u.Options = slices.DeleteFunc(u.Options, func(o Option) bool { return !isValidName(o.Name) })
	for i := range u.Options {
		u.Options[i].guessType()
	}
	return u, true
}

// A count in this pattern would add 4 ms to the start of every process.
var nameShape = regexp.MustCompile(`^[\pL_][\pL\d_./-]*$`)

func isValidName(name string) bool { return len(name) <= 100 && nameShape.MatchString(name) }

// guessType goes by the default's text, or else by the name.
func (o *Option) guessType() {
	if o.Type != "" && (o.Type != Text || o.Style != Env) {
		return
	}
	if o.Default != nil {
		o.Type = typeOf(*o.Default)
	} else if r := o.role(); r != nil {
		o.Type = typeOf(r.usual)
	}
}

var (
	wholeNumber = regexp.MustCompile(`^-?(0|[1-9]\d{0,14})$`)
	realNumber  = regexp.MustCompile(`^-?(\d+\.\d*|\.\d+|\d+(\.\d*)?[eE][-+]?\d+)$`)
)

func typeOf(text string) Type {
	switch {
	case wholeNumber.MatchString(text):
		return Int
	case realNumber.MatchString(text):
		return Float
	}
	return Text
}

// number is the default, or else what is usual for the name.
func (o Option) number() (x float64, known bool) {
	text := ""
	if o.Default != nil {
		text = *o.Default
	} else if r := o.role(); r != nil {
		text = r.usual
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil && typeOf(text) != Text
}

var (
	notWord   = regexp.MustCompile(`[^a-z0-9]+`)
	camelCase = regexp.MustCompile(`([a-z])([A-Z])`)
)

// is reports whether the last part of the name has one of these words, or runs of words.
func (o Option) is(words ...string) bool {
	name := o.Name[strings.LastIndexByte(o.Name, '.')+1:]
	name = "_" + notWord.ReplaceAllString(strings.ToLower(camelCase.ReplaceAllString(name, "${1}_$2")), "_") + "_"
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, "_"+word+"_") })
}
