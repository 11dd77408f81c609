package metrics

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// maxPrintedLine is how much of a longer line's end is read.
const maxPrintedLine = 256 << 10

// Printed finds metrics in one stream of a program's output, as it is written. Its memory does not grow with the stream.
type Printed struct {
	spec   Spec
	report func(Value)
	pairs  pairScanner

	partial   []byte            // the line so far
	afterCR   bool              // the last line ended with a carriage return
	step      string            // from the last heading, such as "Epoch 2/10"
	skipping  quotation         // what the indented lines that follow belong to
	lastDrawn map[string]string // by name, what a progress bar last showed
}

// quotation is output that quotes source code, in which x=1 is no metric.
type quotation int

const (
	noQuotation quotation = iota
	traceback
	warning
)

// NewPrinted returns a writer that calls report with each value, once its line has ended.
// A progress bar that draws the same value again does not report it again.
func NewPrinted(spec Spec, report func(Value)) *Printed {
	return &Printed{spec: spec, report: report, pairs: pairScanner{wanted: spec.Metric}, lastDrawn: map[string]string{}}
}

// Write never fails.
func (p *Printed) Write(data []byte) (int, error) {
	for rest := string(data); rest != ""; {
		line, after, ended := strings.Cut(rest, "\n")
		for {
			drawn, next, redrawn := strings.Cut(line, "\r")
			if !redrawn {
				break
			}
			p.endLine(drawn)
			p.afterCR, line = true, next
		}
		if ended {
			p.endLine(line)
			p.afterCR = false
		} else {
			p.hold(line)
		}
		rest = after
	}
	return len(data), nil
}

// Flush reads the last line, if it has no ending.
func (p *Printed) Flush() { p.endLine("") }

func (p *Printed) hold(text string) {
	if p.partial = append(p.partial, text...); len(p.partial) > 2*maxPrintedLine {
		end := p.partial[len(p.partial)-maxPrintedLine:]
		p.partial = append(p.partial[:0], end[bytes.IndexAny(end, " ,")+1:]...)
	}
}

func (p *Printed) endLine(line string) {
	if len(p.partial) > 0 {
		p.hold(line)
		line, p.partial = string(p.partial), p.partial[:0]
	}
	if strings.IndexByte(line, ansi.ESC) >= 0 {
		line = ansi.Strip(line)
	}
	if line != "" {
		p.readLine(line)
	}
}

func (p *Printed) readLine(line string) {
	var pairs []pair
	step := p.step
	if !p.isQuotation(line) {
		pairs = p.pairs.scan(line)
		if own := p.pairs.step; own.text != "" {
			if step = own.text; len(pairs) == 0 && own.rank == epochRank {
				p.step = step
			}
		}
	}
	bar := p.afterCR || strings.Contains(line, "%|")
	for _, found := range pairs {
		if p.spec.Patterns[found.name] == nil && !p.spec.IsParameter(found.name) {
			p.emit(found.name, found.text, step, bar)
		}
	}
	for name, pattern := range p.spec.Patterns {
		for _, match := range pattern.FindAllStringSubmatch(line, -1) {
			p.emit(name, captured(match), step, bar)
		}
	}
}

// captured is the first group that matched, or else the whole match.
func captured(match []string) string {
	for _, group := range match[1:] {
		if group != "" {
			return group
		}
	}
	return match[0]
}

func (p *Printed) emit(name, text, step string, bar bool) {
	v, ok := newValue(name, text, step)
	if !ok {
		return
	}
	if last, known := p.lastDrawn[name]; bar && last == v.Text {
		return
	} else if known || bar && (len(p.lastDrawn) < MaxNames || name == p.spec.Metric) {
		p.lastDrawn[strings.Clone(name)] = strings.Clone(v.Text)
	}
	p.report(v)
}

var pythonWarning = regexp.MustCompile(`:\d+: \w*Warning: `)

// isQuotation is true for Python's tracebacks and warnings, and for wandb's rounded summary.
func (p *Printed) isQuotation(line string) bool {
	was := p.skipping
	switch {
	case was == traceback && line[0] == ' ':
		return true
	case strings.HasSuffix(line, "(most recent call last):"):
		p.skipping = traceback
		return true
	case strings.Contains(line, "Warning: ") && pythonWarning.MatchString(line):
		p.skipping = warning
		return true
	}
	p.skipping = noQuotation
	return was == traceback || was == warning && strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "wandb: ")
}
