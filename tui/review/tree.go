package review

import (
	"slices"
	"strings"

	"glados-agent/handoff/view"
)

const (
	maxDepth   = 8
	foldedFrom = 12 // a folder with this many files starts folded
)

// node is a folder or a member.
type node struct {
	label  string
	depth  int
	parent int          // -1 at the top
	end    int          // the first node that is not below this one
	member *view.Member // nil for a folder
	files  int64
	folded bool
}

// tree is an archive's members under their folders.
type tree struct {
	zip   *view.Zip
	nodes []node
	shown []int // the nodes outside folded folders
}

func newTree(z *view.Zip) *tree {
	t := &tree{zip: z}
	var open []int // the folders of the latest member
	for i, m := range z.Members {
		parts := []string{m.Name} // a name that leads elsewhere is shown whole
		if !m.Unsafe {
			parts = strings.SplitAfterN(m.Name, "/", maxDepth)
		}
		depth := 0
		for depth < min(len(open), len(parts)-1) && t.nodes[open[depth]].label == parts[depth] {
			depth++
		}
		for open = open[:depth]; depth < len(parts); depth++ {
			n := node{label: parts[depth], depth: depth, parent: -1}
			if depth > 0 {
				n.parent = open[depth-1]
			}
			open, t.nodes = append(open, len(t.nodes)), append(t.nodes, n)
		}
		for _, above := range open {
			n := &t.nodes[above]
			n.files, n.end = n.files+1, len(t.nodes)
			n.folded = n.files >= foldedFrom && n.files < int64(len(z.Members))
		}
		t.nodes[len(t.nodes)-1].member, open = &z.Members[i], open[:len(open)-1]
	}
	t.layOut()
	return t
}

func (t *tree) layOut() {
	t.shown = t.shown[:0]
	for i := 0; i < len(t.nodes); i++ {
		if t.shown = append(t.shown, i); t.nodes[i].folded {
			i = t.nodes[i].end - 1
		}
	}
}

// reveal unfolds the folders above a node, and returns its place among those shown.
func (t *tree) reveal(i int) int {
	for above := t.nodes[i].parent; above >= 0; above = t.nodes[above].parent {
		t.nodes[above].folded = false
	}
	t.layOut()
	place, _ := slices.BinarySearch(t.shown, i)
	return place
}
