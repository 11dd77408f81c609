package glados_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"glados-agent/internal/glados"
)

func TestTheDeadlineAllowsForAWaitAndForASlowUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cut error
		c := glados.ClientOf(func(_ http.ResponseWriter, r *http.Request) {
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
