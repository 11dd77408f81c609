package review

import (
	"io"
	"slices"

	"glados-agent/tui/ui"
)

// Pager scrolls through a text of any size, and counts how much of it has been
// on screen. Lines wrap, so nothing is out of sight to the right, and each row
// stands behind a bar, so none can pass for one of the console's.
type Pager struct {
	wrapped
	top    int64
	height int
	seen   [][2]int64 // spans of bytes, apart from each other
}

// NewPager returns a pager at the start of text.
func NewPager(text *io.SectionReader) *Pager {
	return &Pager{wrapped: wrapped{text: text, width: 1}}
}

// Keys scrolls. No letter is among them, so a text field can share the screen.
func (p *Pager) Keys() ui.Keys {
	move := func(rows int) func() { return func() { p.top = p.step(p.top, rows) } }
	page := max(p.height, 1)
	return ui.Keys{
		ui.Act("down", "scroll", move(1)).As("↑↓"), ui.Act("up", "", move(-1)),
		ui.Act("pgdown", "page", move(page)).As("pgup/dn"), ui.Act("pgup", "", move(-page)),
		ui.Act("home", "first, last", func() { p.top = 0 }).As("home end").HelpOnly(),
		ui.Act("end", "", func() { p.top = p.step(p.text.Size(), 0) }),
	}
}

// Render returns exactly h lines of at most w cells. It counts them as shown, so draw them all.
func (p *Pager) Render(t *ui.Theme, w, h int) []string {
	p.resize(w - 2)
	p.height = h
	rows := p.screen(p.top, h)
	if p.err != nil {
		return t.Empty("✗ "+ui.Safe(p.err.Error(), 2*w), "", w, h)
	}
	if len(rows) == 0 {
		return t.Empty("", "(empty)", w, h)
	}
	p.top = rows[0].start
	p.see(p.top, rows[len(rows)-1].end)
	var lines []string
	for _, r := range rows {
		bar := "┆ " // a line goes on
		if r.first {
			bar = "│ "
		}
		lines = append(lines, ui.Clip(t.Faint.Render(bar)+r.text, w))
	}
	return ui.Fill(lines, h)
}

func (p *Pager) see(start, end int64) {
	p.seen = slices.DeleteFunc(p.seen, func(span [2]int64) bool {
		touches := span[0] <= end && start <= span[1]
		if touches {
			start, end = min(start, span[0]), max(end, span[1])
		}
		return touches
	})
	p.seen = append(p.seen, [2]int64{start, end})
}

// Shown is the share of the text's bytes that have been on screen, from 0 to 1.
func (p *Pager) Shown() float64 {
	if p.text.Size() == 0 {
		return 1
	}
	var n int64
	for _, span := range p.seen {
		n += span[1] - span[0]
	}
	return float64(n) / float64(p.text.Size())
}
