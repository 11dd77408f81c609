package glados_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
)

func TestAHostileServerGetsNoWordThrough(t *testing.T) {
	s := newScene(t)
	s.Set(stocktest.Hostile, true)
	want := glados.Experiment{ID: s.id, Name: "done", Status: glados.Completed, Current: 2, Total: 2, Dropped: []string{"tags", "started_on"}}
	if got := get(s.client.List(t.Context(), glados.AllTitles)); !reflect.DeepEqual(got, []glados.Experiment{want}) {
		t.Errorf("got %+v", got)
	}
	s.Set(stocktest.Garbled, true)
	want = glados.Experiment{ID: s.id, Dropped: []string{"name", "tags", "status", "started_on", "current_permutation", "total_permutations"}}
	if got := get(s.client.Get(t.Context(), s.id, 0)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	s.Intercept(glados.RouteSubmit, answering(http.StatusOK, "application/json", `{"success":true,"expId":"`+marker+`"}`))
	_, err := s.client.Submit(t.Context(), someID, []byte(sweep))
	wantProblem(t, err, glados.ErrUnknown)
	s.Intercept(glados.RouteUpload, answering(http.StatusOK, "application/json", `{"fileName":"a.zip","fileId":"`+marker+`"}`))
	_, err = s.client.Upload(t.Context(), "a.zip", bundle())
	wantProblem(t, err, glados.ErrUnavailable)
}

func TestAFieldIsKeptOnlyInItsOwnForm(t *testing.T) {
	s := newScene(t)
	long := func(n int) string { return `"` + strings.Repeat("x", n) + `"` }
	for _, c := range []struct {
		field     string
		good, bad []string
	}{
		{"name", []string{`""`, `"\u00e9"`, long(1024)}, []string{`5`, `null`, `["a"]`, `"\ud800"`, "\"\xff\"", long(1025), `"a ` + stocktest.Token + `"`}},
		{"tags", []string{`[]`, `[ "a" ]`}, []string{`"a"`, `null`, `[1]`, `[null]`, `[["a"]]`, `[` + long(257) + `]`, `[` + strings.Repeat(`"a",`, 64) + `"a"]`, `["` + stocktest.Token + `"]`}},
		{"status", []string{`"CREATED"`, `"RUNNING"`, `"ARCHIVED"`}, []string{`"completed"`, `"0.93"`, `""`, `1`}},
		{"total_permutations", []string{`0`, `1798873862973`}, []string{`"4"`, `0.93`, `1e3`, `-1`, `null`, `true`, `99999999999999999999`}},
	} {
		for _, value := range slices.Concat(c.good, c.bad) {
			s.Intercept(glados.RouteQuery, answering(http.StatusOK, "application/json", fmt.Sprintf(`{"matches":[{%q:%s,"id":%q}],"success":true}`, c.field, value, someID)))
			row := get(s.client.Get(t.Context(), someID, 0))
			dropped := slices.Contains(row.Dropped, c.field)
			if dropped != slices.Contains(c.bad, value) || dropped && !reflect.DeepEqual(row, glados.Experiment{ID: someID, Dropped: row.Dropped}) {
				t.Errorf("%s %.40s gave %+v", c.field, value, row)
			}
		}
	}
}

func FuzzListing(f *testing.F) {
	f.Add(`{"success":true,"matches":[{"id":"` + someID + `","name":"a","tags":["b"],"status":"RUNNING","started_on":1},5,{"id":7}]}`)
	f.Add(`{"success":true,"matches":[{"id":`)
	f.Fuzz(func(t *testing.T, body string) {
		rows, _ := glados.ClientOf(answering(http.StatusOK, "application/json", body)).List(t.Context(), glados.AllTitles)
		for _, row := range rows {
			known := row.Status == "" || row.Status == glados.Created || row.Status == glados.Running || row.Status.Ended()
			if len(row.ID) != 24 || strings.Trim(row.ID, "0123456789abcdef") != "" || !known || min(row.StartedOn, row.Current, row.Total) < 0 {
				t.Errorf("kept %+v", row)
			}
		}
	})
}
