package engine

import (
	"cmp"
	"regexp"
	"strings"
)

// maxErrorLine bounds an error line, in characters.
const maxErrorLine = 200

// errorStart matches the line that names an error in Python, Java, R, Julia, Go and most command-line tools.
var errorStart = regexp.MustCompile(`^(Exception in thread ".*?" )?([\w.$]*(Error|Exception|Interrupt)(:|$)|Error in |ERROR: |panic: |(\S+: )?(fatal )?error: )`)

// errorLine is a failed trial's error in one line, such as "ValueError: x too big",
// or else its cause. It is empty for a trial that did not fail. The trial chose the text.
func (r record) errorLine() string {
	if !r.failed() {
		return ""
	}
	line := strings.TrimPrefix(r.Cause, "failed: ")
	// A limit or a missing result is the error, whatever the trial printed before it.
	if strings.HasPrefix(line, causeExit) {
		if named := cmp.Or(lastError(r.Stderr), lastError(r.Stdout)); named != "" {
			line = named
		}
	}
	if runes := []rune(line); len(runes) > maxErrorLine {
		return string(runes[:maxErrorLine]) + "…"
	}
	return line
}

// lastError is the last line that names an error, or that ends a Python traceback.
func lastError(printed string) (found string) {
	inTraceback := false
	for line := range strings.Lines(lineEnds.Replace(printed)) {
		text := strings.TrimSpace(line)
		switch {
		case strings.HasSuffix(text, "Traceback (most recent call last):"):
			inTraceback = true
		case text == "" || line[0] == ' ' || line[0] == '\t':
		case inTraceback || errorStart.MatchString(text):
			found, inTraceback = text, false
		}
	}
	return found
}
