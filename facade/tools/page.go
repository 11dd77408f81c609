package tools

import (
	"bytes"
	"unicode/utf8"
)

// ErrCursor refuses a cursor that no page gave, or whose place is gone.
var ErrCursor = Fail(InvalidArgument, "cursor is not a position in this list; start again without it")

// MaxEntry is the most JSON that the entries of one page may take, which leaves room for the envelope and a cursor.
const MaxEntry = MaxReply - 200

// Page counts the bytes of a reply as it is filled.
type Page struct{ used int }

// Add appends entry to list if the page still has room for it.
func Add[T any](p *Page, list *[]T, entry T) bool {
	p.used += len(Encode(entry)) + len(",")
	if p.used > MaxEntry {
		return false
	}
	*list = append(*list, entry)
	return true
}

// CutText returns the longest start of text whose JSON takes at most room bytes
// beyond its quotes. Unless that is all of text, and last says that nothing
// follows, it ends after a whole line where it can, and else after a whole character.
func CutText(text []byte, room int, last bool) []byte {
	end := 0
	for ; end < len(text); end++ {
		switch c := text[end]; {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			room -= len(`\n`)
		case c < ' ':
			room -= len(`\u0000`)
		default:
			room--
		}
		if room < 0 {
			break
		}
	}
	if end == len(text) && last {
		return text
	}
	if line := bytes.LastIndexByte(text[:end], '\n'); line >= end/2 {
		return text[:line+1]
	}
	for end > 0 && (end == len(text) || !utf8.RuneStart(text[end])) {
		end--
	}
	return text[:end]
}
