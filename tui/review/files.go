package review

import (
	"context"
	"io"
	"slices"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

const previewBytes = 16 << 10

// filesPane shows an archive as a tree, with the start of the selected member beside it.
type filesPane struct {
	*Model
	tree    job[*tree]
	list    ui.List
	preview job[*io.SectionReader]
	search  search
}

func (p *filesPane) title() string { return "Files" }

func (p *filesPane) load() {
	src := p.in.Source
	p.tree.want(&p.tasks, nil, "opening", 0, func(context.Context) (*tree, error) {
		z, err := view.OpenZip(src.Data, src.Secrets)
		if err != nil {
			return nil, err
		}
		return newTree(z), nil
	})
	if n := p.selected(); n != nil && n.member != nil {
		z, member := p.tree.value.zip, *n.member
		p.preview.want(&p.tasks, p.at(), "", 0, func(ctx context.Context) (*io.SectionReader, error) {
			return z.Peek(ctx, member, previewBytes)
		})
	}
}

// at is the number of the node under the cursor.
func (p *filesPane) at() int { return p.tree.value.shown[p.list.Index] }

func (p *filesPane) selected() *node {
	if t := p.tree.value; t != nil && len(t.nodes) > 0 {
		return &t.nodes[p.at()]
	}
	return nil
}

func (p *filesPane) keys() ui.Keys {
	t, n := p.tree.value, p.selected()
	if n == nil {
		return nil
	}
	fold := func(folded bool) {
		n.folded = folded
		t.layOut()
	}
	enter := ui.Act("enter right l", "open", func() { fold(!n.folded) })
	if n.member != nil {
		enter = ui.Act("enter right l", "open member", func() { p.openMember(n.member.Name) })
	}
	up := ui.Act("left h", "fold", func() {
		if n.member == nil && !n.folded {
			fold(true)
		} else if n.parent >= 0 {
			p.goTo(int64(n.parent))
		}
	}).As("←").HelpOnly()
	return slices.Concat(ui.Keys{enter, up},
		p.search.keys(p.Model, p.searchable), p.list.Keys(len(t.shown)))
}

func (p *filesPane) goTo(node int64) { p.list.Index = p.tree.value.reveal(int(node)) }

func (p *filesPane) searchable() searchable {
	return searchable{at: int64(p.at()), find: p.tree.value.search, goTo: p.goTo}
}

func (p *filesPane) openMember(name string) {
	if name != p.doc.member {
		p.choose(view.Spec{Member: name})
	}
	p.active = p.doc.panes()[0]
}

func (t *tree) search(_ context.Context, phrase string) (hits []int64, _ error) {
	for i := range t.nodes {
		if m := t.nodes[i].member; m != nil && view.Contains(m.Name, phrase) {
			hits = append(hits, int64(i))
		}
	}
	return hits, nil
}

func (p *filesPane) render(w, h int) (lines []string, detail, position string) {
	t, n := p.tree.value, p.selected()
	if t == nil {
		return p.waiting(p.tree.err, w, h)
	}
	if n == nil {
		return p.theme.Empty("The archive has no members.", "", w, h), "", ""
	}
	left := min(w/2, 44)
	lines = p.list.Render(p.theme, len(t.shown), left, h, func(i int) string { return p.drawNode(&t.nodes[t.shown[i]], left-ui.Gutter) })
	if n.member != nil {
		if detail = ui.Safe(n.member.Name, w); n.member.Unsafe {
			detail = p.theme.Warning.Render("! unsafe name: ") + detail
		}
	}
	return p.theme.Beside(lines, left, p.drawPreview(n, w-left-3, h)), detail, p.search.where(p.searchable()) + p.list.Position(len(t.shown))
}

func (p *filesPane) drawNode(n *node, w int) string {
	t := p.theme
	label, size := ui.Safe(n.label, w), view.Count(n.files, "file")
	switch {
	case n.member == nil && n.folded:
		label = t.Accent.Render("+ " + label)
	case n.member == nil:
		label = t.Accent.Render("- " + label)
	case n.member.Name == p.doc.member:
		label = t.Success.Render("✓ " + label)
	case n.member.Unsafe:
		label = t.Warning.Render("! " + label)
	default:
		label = "  " + label
	}
	if n.member != nil {
		size = view.Size(n.member.Size)
	}
	return ui.Spread(strings.Repeat("  ", n.depth)+label, t.Faint.Render(size), w)
}

func (p *filesPane) drawPreview(n *node, w, h int) (lines []string) {
	t := p.theme
	switch {
	case n.member == nil:
		return t.Empty("", "A folder of "+view.Count(n.files, "file")+".", w, h)
	case !p.preview.done:
		return nil
	case p.preview.err != nil:
		return t.Empty("✗ "+ui.Safe(p.preview.err.Error(), 4*w), "", w, h)
	case n.member.Size == 0:
		return t.Empty("", "An empty file.", w, h)
	}
	text := wrapped{text: p.preview.value, width: max(w, 1), compact: true}
	if slices.Contains(text.read(0, previewBytes), 0) {
		return t.Empty("", "Binary content, "+view.Size(n.member.Size)+".", w, h)
	}
	for _, r := range text.screen(0, h) {
		lines = append(lines, r.text)
	}
	return lines
}
