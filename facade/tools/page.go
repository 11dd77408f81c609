package tools

import (
	"bytes"
	"slices"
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

// Pager fills one page from several lists in turn. The cursor is the id of the page's first entry.
type Pager struct {
	page    Page
	seeking string // the cursor, until it is met
	next    string
}

// NewPager begins a page at the cursor.
func NewPager(cursor string) *Pager { return &Pager{seeking: cursor} }

// Fill adds to list, last first, those of ids that belong on this page and that entry shows.
func Fill[T any](p *Pager, list *[]T, ids []string, entry func(id string) (e T, shown bool)) {
	if p.seeking != "" {
		if ids = ids[:slices.Index(ids, p.seeking)+1]; len(ids) > 0 {
			p.seeking = ""
		}
	}
	for i := len(ids) - 1; i >= 0 && p.next == ""; i-- {
		if e, shown := entry(ids[i]); shown && !Add(&p.page, list, e) {
			p.next = ids[i]
		}
	}
}

// Next returns the next page's cursor, or ErrCursor if no list had this page's.
func (p *Pager) Next() (string, error) {
	if p.seeking != "" {
		return "", ErrCursor
	}
	return p.next, nil
}

// CutText returns the longest start of text whose JSON takes at most limit bytes
// beyond its quotes. Unless that is all of text, and last says that nothing
// follows, it ends after a whole line where it can, and else after a whole character.
func CutText(text []byte, limit int, last bool) []byte {
	end := 0
	for ; end < len(text); end++ {
		switch c := text[end]; {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			limit -= len(`\n`)
		case c < ' ':
			limit -= len(`\u0000`)
		default:
			limit--
		}
		if limit < 0 {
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
