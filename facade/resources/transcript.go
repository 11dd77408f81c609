package resources

import (
	"bytes"
	"fmt"
)

// maxOutput bounds what is kept of a job or a log, in bytes.
const maxOutput = 16 << 20

// transcript gathers output, up to maxOutput.
type transcript struct {
	text []byte
	cut  bool
}

func (t *transcript) Write(p []byte) (int, error) {
	if t.cut {
		return len(p), nil
	}
	room := maxOutput - len(t.text)
	if t.text = append(t.text, p[:max(min(len(p), room), 0)]...); len(p) > room {
		// At a line's end, since half of a secret would not be masked.
		t.text, t.cut = t.text[:bytes.LastIndexByte(t.text, '\n')+1], true
		t.note(fmt.Sprintf("the rest is left out: there is more than %d MiB", maxOutput>>20))
	}
	return len(p), nil
}

// note adds a line of our own.
func (t *transcript) note(words string) {
	if len(t.text) > 0 && !bytes.HasSuffix(t.text, []byte("\n")) {
		t.text = append(t.text, '\n')
	}
	t.text = fmt.Appendf(t.text, "[%s]\n", words)
}

func (t *transcript) bytes() []byte { return t.text }

// asError is the start of what a program said as it failed, or nil.
func (t *transcript) asError() error {
	if len(t.text) == 0 {
		return nil
	}
	return fmt.Errorf("%.300s", bytes.TrimSpace(t.text))
}
