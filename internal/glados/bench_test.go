package glados_test

import (
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
	"glados-agent/internal/glados/stocktest"
	"glados-agent/keys/trust"
)

// The baseline is one bare request on a new TLS connection.
func BenchmarkUploadSubmitStart(b *testing.B) {
	s, ctx, zip := newScene(b), b.Context(), bundle()
	s.Supply(nil)
	bare := get(trust.Transport(s.CA))
	bare.DisableKeepAlives = true
	var floor time.Duration
	for b.Loop() {
		file := get(s.client.Upload(ctx, "a.zip", zip))
		check(s.client.Start(ctx, get(s.client.Submit(ctx, file.ID, []byte(sweep)))))
		floor += aside(b, func() { post(bare, s.URL+glados.RouteHealth, "") })
	}
	b.ReportMetric(float64(b.Elapsed())/float64(floor), "x-bare-request")
}

// The baseline is net/http alone.
func BenchmarkDownloadGiB(b *testing.B) {
	const size = 1 << 30
	s, block := newScene(b), strings.Repeat(rand.Text(), 1<<15)
	s.Edit(s.id, func(e *stocktest.Experiment) {
		e.Outputs[glados.Archive] = stocktest.Output{Size: size, Open: func() io.Reader {
			blocks := make([]io.Reader, size/len(block)+1)
			for i := range blocks {
				blocks[i] = strings.NewReader(block)
			}
			return io.LimitReader(io.MultiReader(blocks...), size)
		}}
	})
	b.SetBytes(size)
	var floor time.Duration
	for b.Loop() {
		body, _, err := s.client.Download(b.Context(), s.id, glados.Archive)
		check(err)
		get(io.Copy(io.Discard, body))
		check(body.Close())
		floor += aside(b, func() {
			post(get(trust.Transport(s.CA)), s.URL+glados.RouteArchive, `{"token":"`+stocktest.Token+`","expID":"`+s.id+`"}`)
		})
	}
	b.ReportMetric(float64(b.Elapsed())/float64(floor), "x-plain")
}

func BenchmarkInMemory(b *testing.B) {
	listing := func(n int) *glados.Client {
		rows := make([]glados.Experiment, n)
		for i := range rows {
			rows[i] = glados.Experiment{ID: strings.Repeat("a", 24), Name: "a sweep", Tags: []string{"lr"}, Status: glados.Completed, StartedOn: 1798873862973, Current: 9, Total: 9}
		}
		rows[n-1].ID = someID
		body := get(json.Marshal(glados.Reply{Success: true, Matches: rows}))
		return inMemory(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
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

// aside times work apart from the benchmark's own clock.
func aside(b *testing.B, work func()) time.Duration {
	b.StopTimer()
	defer b.StartTimer()
	began := time.Now()
	work()
	return time.Since(began)
}

func post(transport http.RoundTripper, url, body string) {
	response, err := transport.RoundTrip(get(http.NewRequest(http.MethodPost, url, strings.NewReader(body))))
	check(err)
	defer response.Body.Close()
	get(io.Copy(io.Discard, response.Body))
}
