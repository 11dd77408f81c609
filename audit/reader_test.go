package audit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

func (s site) reader() *Reader {
	r, err := OpenReader(s.dir)
	must(s, err)
	return r
}

func TestPagingAgreesWithMatch(t *testing.T) {
	s := newSite(t, 2500)
	l := s.open(Options{})
	l.Note(Record{Agent: "agent11", Action: "deny", Result: Failure, Detail: `Émile said "agent_id":"agent1"`})
	must(t, l.Close())
	s.appendText("not a record\n" + `{"unfinished`)
	r, all := s.reader(), s.records(Filter{})

	for filter, count := range map[Filter]int{
		{}: 2502, {Agent: "agent1"}: 834, {Action: "deny", Result: Failure}: 1, {Result: Pending}: 0,
		{Text: "eXP-000001"}: 10, {Text: "éMILE"}: 1, {Text: `said "`}: 1, {Text: "user_approval"}: 0, {Text: "not a"}: 1,
		{Action: ActionUnreadable}: 1, {Result: Failure}: 2,
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return !filter.Match(e.Record) })
		var backward, forward, tail []Entry
		var err error
		for page := (Page{Start: End}); page.Start > 0; backward = append(page.Entries, backward...) {
			page, err = r.Before(t.Context(), page.Start, 300, filter)
			must(t, err)
		}
		for page := (Page{Start: -1}); page.Start < page.End; forward = append(forward, page.Entries...) {
			page, err = r.After(t.Context(), page.End, 300, filter)
			must(t, err)
		}
		end, err := r.Tail(t.Context(), 2100, filter, func(page []Entry) error {
			tail = append(tail, page...)
			return nil
		})
		must(t, err)
		if len(want) != count || !slices.Equal(backward, want) || !slices.Equal(forward, want) ||
			!slices.Equal(tail, want[max(0, count-2100):]) || end != all[len(all)-1].End {
			t.Errorf("%+v: want %d, matched %d, backward %d, forward %d, tail %d", filter, count, len(want), len(backward), len(forward), len(tail))
		}
	}
}

func TestReaderPassesAHugeLine(t *testing.T) {
	s := newSite(t, 2)
	s.editLines(func(l []string) []string { return slices.Insert(l, 1, strings.Repeat("x", 5*maxLine)+"\n") })
	page, err := s.reader().Before(t.Context(), End, 100, Filter{Action: "get_experiment"})
	if err != nil || len(page.Entries) != 2 || len(s.records(Filter{Action: "get_experiment"})) != 2 {
		t.Errorf("%d records, %v", len(page.Entries), err)
	}
}

func TestFollowAndCancel(t *testing.T) {
	s := newSite(t, 3)
	l, r := s.open(Options{}), s.reader()
	start, err := r.Tail(t.Context(), 0, Filter{}, func([]Entry) error { return nil })
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []uint64
	l.Note(sample(4))
	err = r.Follow(ctx, start, Filter{}, func(entries []Entry) error {
		if seen = append(seen, entries[0].Seq); len(seen) == 2 {
			cancel()
		}
		return l.Commit(sample(5))
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(seen, []uint64{4, 5}) {
		t.Errorf("saw %v, then %v", seen, err)
	}
	if _, err := r.Before(ctx, End, 1, Filter{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Before: %v", err)
	}
}
