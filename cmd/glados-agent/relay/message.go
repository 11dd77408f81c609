package relay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Request is a command line, with what it needs of the process that it was given to.
type Request struct {
	Version string
	Args    []string
	// Prepared holds, by name, what that process has read or worked out for the command.
	Prepared map[string][]byte

	// Run fills in the rest.
	Dir        string
	Env        []string
	IsTerminal struct{ Stdin, Stdout, Stderr bool }
	UTCOffset  int // in seconds
}

// Getenv is os.Getenv in the operator's process.
func (r Request) Getenv(name string) string {
	for _, setting := range slices.Backward(r.Env) {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return value
		}
	}
	return ""
}

// Path makes a path of the operator's absolute. It is not cleaned, since ".." may follow a link.
func (r Request) Path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return r.Dir + string(os.PathSeparator) + name
}

// Zone is the operator's time zone.
func (r Request) Zone() *time.Location {
	named, _ := time.LoadLocation(r.Getenv("TZ")) // nil if it is not a zone's name
	if r.Getenv("TZ") == "" {
		named = time.Local
	}
	if named != nil {
		if _, offset := time.Now().In(named).Zone(); offset == r.UTCOffset {
			return named
		}
	}
	return time.FixedZone("", r.UTCOffset)
}

// Size is a terminal's size in cells. It is zero if there is no terminal.
type Size struct{ Width, Height int }

// Question asks for one line on the operator's terminal.
type Question struct {
	Title, Description string
	Hidden             bool
}

// ExitCode is an error that ends the operator's process with that code, and prints nothing.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// kind numbers never change, and fields are only added, so that any release can stop another's broker.
type kind int

const (
	// From the operator's process.
	kindRequest kind = iota + 1
	kindInput        // answers kindRead
	kindAnswer       // answers kindAsk, kindRaw, kindSuspend and kindExec
	kindResized
	kindContinued
	kindInterrupt

	// From the broker.
	kindStdout
	kindStderr
	kindRead
	kindAsk
	kindRaw
	kindSuspend
	kindResult
	kindNotTaken
	kindExec
)

type message struct {
	Kind     kind
	Request  *Request
	Question *Question
	Argv     []string
	Size     Size
	Data     []byte
	Error    string
	Code     ExitCode
}

func (m message) withError(err error) message {
	if code, ok := errors.AsType[ExitCode](err); ok {
		m.Code = code
	} else if err != nil {
		m.Error = err.Error()
	}
	return m
}

func (m message) err() error {
	switch {
	case m.Code != 0:
		return m.Code
	case m.Error != "":
		return errors.New(m.Error)
	}
	return nil
}
