package glados_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/keys/trust"
)

// These run under synctest, which fails a test that leaves a goroutine behind.

func inMemory(h http.HandlerFunc) *glados.Client { return glados.InMemory(h) }

func beginCSV(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/csv")
	_, _ = io.WriteString(w, "a,b\n")
}

func TestInMemoryAPanicIsAnErrorWithoutItsValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, m := range methods {
			calls := 0
			_, err := m.call(t.Context(), inMemory(func(http.ResponseWriter, *http.Request) {
				calls++
				panic(marker)
			}), someID)
			wantProblem(t, err, m.inDoubt())
			if calls != 1 || strings.Contains(err.Error(), marker) {
				t.Errorf("%s: %d calls, %v", m.name, calls, err)
			}
		}
	})
}

func TestInMemoryADownloadThatFallsShortIsAnError(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{
		"panic": func(w http.ResponseWriter, _ *http.Request) { beginCSV(w); panic(marker) },
		"short": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9"); beginCSV(w) },
		"stall": func(w http.ResponseWriter, r *http.Request) { beginCSV(w); <-r.Context().Done() },
	} {
		synctest.Test(t, func(t *testing.T) {
			got, err := fetch(t.Context(), inMemory(h), someID, glados.Results)
			wantProblem(t, err, glados.ErrUnavailable)
			if got != "a,b\n" || errors.Is(err, trust.ErrTimeout) != (name == "stall") {
				t.Errorf("%s: %q, %v", name, got, err)
			}
		})
	}
}

func TestInMemoryAnEndlessDownloadStreamsAndEndsWithItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := inMemory(func(w http.ResponseWriter, _ *http.Request) {
			beginCSV(w)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, "1,2\n")
			}
		})
		body, size, err := c.Download(t.Context(), someID, glados.Results)
		check(err)
		if n := get(io.CopyN(io.Discard, body, 100)); n != 100 || size != -1 {
			t.Errorf("%d of %d", n, size)
		}
		check(body.Close())

		ctx, cancel := context.WithCancel(t.Context())
		body, _, err = c.Download(ctx, someID, glados.Results)
		check(err)
		cancel()
		if _, err := io.Copy(io.Discard, body); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestTheDeadlineAllowsForAWaitAndForASlowUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cut error
		c := inMemory(func(_ http.ResponseWriter, r *http.Request) {
			for err := error(nil); err == nil; _, err = io.CopyN(io.Discard, r.Body, 1000) {
				time.Sleep(time.Minute)
			}
			cut = errors.Join(cut, r.Context().Err())
		})
		_, _ = c.Upload(t.Context(), "a.zip", section(strings.Repeat("x", 10_000)))
		c.SetPatience(30 * time.Second)
		_, _ = c.Get(t.Context(), someID, 45*time.Second)
		if cut != nil {
			t.Error(cut)
		}
	})
}
