package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"glados-agent/tui/ui"
)

// search is a phrase and the places where it occurs.
type search struct {
	phrase string
	of     any
	hits   job[[]int64]
}

// searchable is what a pane tells search about itself.
type searchable struct {
	of   any   // the hits are found anew when this changes
	at   int64 // the cursor's place
	size int64
	find func(ctx context.Context, phrase string) ([]int64, error) // in rising order
	goTo func(place int64)
}

func (s *search) keys(m *Model, pane func() searchable) ui.Keys {
	keys := ui.Keys{ui.Act("/", "search", func() {
		m.ask("search", "any letter case", func(phrase string) error {
			if s.phrase = phrase; phrase != "" {
				s.jump(m, pane(), 0)
			}
			return nil
		})
	})}
	if s.phrase != "" {
		keys = append(keys,
			ui.Act("n", "next, previous match", func() { s.jump(m, pane(), 1) }).As("n N").HelpOnly(),
			ui.Act("N", "", func() { s.jump(m, pane(), -1) }))
	}
	return keys
}

// jump goes to the next match or the previous one or, in direction 0, to the first from the cursor on.
func (s *search) jump(m *Model, in searchable, direction int) {
	phrase := s.phrase
	s.of = in.of
	s.hits.want(&m.tasks, [2]any{phrase, in.of}, "searching", in.size, func(ctx context.Context) ([]int64, error) { return in.find(ctx, phrase) })
	s.hits.then = func() {
		switch hits := s.hits.value; {
		case s.hits.err != nil:
			m.notice = s.hits.err.Error()
		case len(hits) == 0:
			m.notice = "no match for " + phrase
		default:
			in.goTo(hits[neighbour(hits, in.at, direction, cmp.Compare[int64])])
		}
	}
	if s.hits.done {
		s.hits.then()
	}
}

// where says which match the cursor is on, if it is on one.
func (s *search) where(in searchable) string {
	if i, found := slices.BinarySearch(s.hits.value, in.at); found && s.phrase != "" && s.of == in.of {
		return fmt.Sprintf("match %d/%d · ", i+1, len(s.hits.value))
	}
	return ""
}

// neighbour returns the index of the item after or before a place, going round at the ends.
func neighbour[T any](items []T, from int64, direction int, compare func(T, int64) int) int {
	i, found := slices.BinarySearchFunc(items, from, compare)
	if found || direction < 0 {
		i += direction
	}
	return (i + len(items)) % len(items)
}
