package facade_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
)

// pages follows next_cursor to the end. The broker refuses a reply that is too large, so each page fits.
func pages[T any](s *scene, tool, arguments string, each func(T)) (count int) {
	s.Helper()
	for cursor := "null"; count < 1000; count++ {
		reply := s.ada.Call(tool, `{%s"cursor":%s}`, arguments, cursor)
		equal(s, "under 8 KB", len(reply.JSON) <= 8000, true)
		each(decoded[T](s, reply))
		if cursor = strconv.Quote(reply.NextCursor); reply.NextCursor == "" {
			return count + 1
		}
	}
	s.Fatal("the pages never end")
	return count
}

func sameList(tb testing.TB, got, want []string) {
	tb.Helper()
	equal(tb, "entries", len(got), len(want))
	for i := range got {
		equal(tb, fmt.Sprint("entry ", i), got[i], want[i])
	}
}

func TestContentIsPagedWhole(t *testing.T) {
	each(t, map[string]string{
		"empty":          "",
		"rows":           strings.Repeat("0,1,2\n", 9000),
		"one line":       strings.Repeat("x", 40_000),
		"escapes":        strings.Repeat("\x01\x1f\"\\\b", 4000),
		"wide":           "a" + strings.Repeat("😀é\u2028", 5000),
		"exactly a page": strings.Repeat("x", tools.MaxEntry),
	}, func(t *testing.T, text string) {
		s := onStock(t)
		var got string
		pages(s, tools.ReadArtifact, fmt.Sprintf(`"artifact_id":%q,`, s.released(s.ada, text)), func(p tools.ArtifactPage) { got += *p.Content })
		equal(t, "the content is whole", got == text, true)
	})
}

func TestForgedCursorsAreRefused(t *testing.T) {
	s := onStock(t)
	id := s.held(s.ada, "é\nhidden\n")
	s.Release(id, lines(1, 1))
	for _, cursor := range []string{"v0.4", "v0.-1", "v0.1", "v1.0", "v-1.0", "v00.0", "v0.0x", "v0.99999999999999999999", "0"} {
		s.ada.Refused(tools.InvalidArgument, tools.ReadArtifact, `{"artifact_id":%q,"cursor":%q}`, id, cursor)
	}
	bobs := s.Agent("bob").Submit(s.bundle, "bob's")
	for _, tool := range []string{sweeps.ListBundles, tools.ListActivity, sweeps.ListExperiments} {
		for _, cursor := range []string{"0", "-1", "x.y", "1.2", bobs, s.bundle + ".1.1"} {
			s.ada.Refused(tools.InvalidArgument, tool, `{"cursor":%q}`, cursor)
		}
	}
}

func TestExperimentsArePagedWhileTheyChange(t *testing.T) {
	s := onStock(t)
	var want, got []string
	for i := range 120 {
		row := glados.Experiment{Name: "short", StartedOn: int64(i / 7)}
		if i%10 == 0 {
			row.Name, row.Tags = strings.Repeat("\x01", 10*i), slices.Repeat([]string{strings.Repeat("\x02", 40)}, i)
		}
		want = append(want, s.stock.Add(stocktest.Experiment{Experiment: row}))
	}
	slices.Reverse(want)
	count := pages(s, sweeps.ListExperiments, "", func(p sweeps.ExperimentList) {
		for _, row := range p.Experiments {
			got = append(got, row.ID)
		}
		// A row arrives above the cursor, and the cursor's own row goes.
		s.stock.Add(stocktest.Experiment{Experiment: glados.Experiment{StartedOn: 1000}})
		if next := len(got); next < len(want) {
			s.stock.Edit(want[next], func(e *stocktest.Experiment) { e.Owner = "bob" })
			want = slices.Delete(want, next, next+1)
		}
	})
	equal(t, "several pages", count > 2, true)
	sameList(t, got, want)
}

func TestBundlesArePagedWithEveryValue(t *testing.T) {
	s := onEngine(t)
	var want, got []string
	text := "name: " + strings.Repeat("n", 90) + "\ntrialResult: out.csv\nhyperparameters:\n"
	for p := range 3 {
		var values []string
		for i := range 150 {
			values = append(values, fmt.Sprint(i, strings.Repeat([]string{`"`, "😀", "x"}[p], i)))
			want = append(want, fmt.Sprint("p", p, "=", values[i]))
		}
		text += fmt.Sprintf("  - {name: p%d, type: stringlist, values: %s, default: -1, useDefault: false}\n", p, tools.Encode(values))
	}
	s.Stage(text, rig.Program)
	last := s.Stage(rig.Manifest, rig.Program)
	var ids []string
	pages(s, sweeps.ListBundles, "", func(p sweeps.BundleList) {
		for _, b := range p.Bundles {
			ids = append(ids, b.ID)
			for _, offer := range b.Parameters {
				for _, value := range offer.Values {
					got = append(got, offer.Name+"="+value)
				}
			}
		}
		_ = s.Sweeps.Bundles.Unstage(s.bundle) // the first, which moves no other
	})
	sameList(t, got, want)
	equal(t, "the last bundle", ids[len(ids)-1], last)
}

func TestActivityIsPagedWhole(t *testing.T) {
	s := onStock(t)
	s.grantAll()
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	var want, got []string
	for i := range 6 {
		values := make([]string, []int{1, 850}[i%2])
		for v := range values {
			values[v] = strconv.Itoa(1000 + v)
		}
		want = append(want, s.ada.Call(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":%q,"request_id":"%064d","parameters":[{"name":"x","values":%s}]}`,
			s.bundle, strings.Repeat("😀", 100), i, tools.Encode(values)).ExperimentID)
	}
	for range 70 {
		want = append(want, s.held(s.ada, "a\n"))
	}
	s.Must(s.Gate.Agents.EndGrant("ada"))
	for i := range 4 {
		s.askBeyond(strings.Repeat("😀", 99) + strconv.Itoa(i))
		want = append(want, s.Item(facade.ApprovalItem).ID)
		s.Must(s.Gate.Queue.Deny(want[len(want)-1:], strings.Repeat("\x01", 500)))
	}
	slices.Reverse(want)
	s.Restart()
	pages(s, tools.ListActivity, "", func(p tools.Activity) {
		for _, e := range p.Approvals {
			got = append(got, e.ID)
		}
		for _, e := range p.Artifacts {
			got = append(got, e.ID)
		}
		for _, e := range p.Submissions {
			got = append(got, e.ExperimentID)
		}
	})
	sameList(t, got, want)
}
