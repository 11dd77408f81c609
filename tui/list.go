package tui

import (
	"glados-agent/tui/ui"
)

// cursor is a selection that stays on its row, by id, while rows come and go.
type cursor struct{ ui.List }

// follow replaces rows with next.
func follow[T any](c *cursor, rows *[]T, next []T, id func(T) string) {
	if c.Index < len(*rows) {
		selected := id((*rows)[c.Index])
		for i := range next {
			if id(next[i]) == selected {
				c.Index = i
				break
			}
		}
	}
	*rows = next
	c.Select(c.Index, len(next))
}

// listAndDetail puts a list, as tall as it needs or may be, above the selected row's detail.
func listAndDetail(rows, h int, list func(h int) []string, detail []string) []string {
	listHeight := min(rows+1, max(h-len(detail), h/2))
	return append(ui.Fill(list(listHeight), max(listHeight, min(h-len(detail), h/3))), detail...)
}
