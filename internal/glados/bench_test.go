package glados_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
)

func BenchmarkListing(b *testing.B) {
	listing := func(n int) *glados.Client {
		rows := make([]glados.Experiment, n)
		for i := range rows {
			rows[i] = glados.Experiment{ID: strings.Repeat("a", 24), Name: "a sweep", Tags: []string{"lr"}, Status: glados.Completed, StartedOn: 1798873862973, Current: 9, Total: 9}
		}
		rows[n-1].ID = someID
		body := get(json.Marshal(glados.Reply{Success: true, Matches: rows}))
		return glados.ClientOf(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	}
	for name, c := range map[string]*glados.Client{"1": listing(1), "10000": listing(10_000)} {
		b.Run("Get/"+name, func(b *testing.B) {
			for b.Loop() {
				get(c.Get(b.Context(), someID, 0))
			}
		})
		b.Run("List/"+name, func(b *testing.B) {
			for b.Loop() {
				get(c.List(b.Context(), glados.AllTitles))
			}
		})
	}
}
