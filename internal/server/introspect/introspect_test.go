package introspect

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/keys"
)

const token = "gho_a-token+with&signs"

func checker(t *testing.T, github bool, issuer http.HandlerFunc) *Checker {
	server := httptest.NewServer(issuer)
	t.Cleanup(server.Close)
	c, err := New(Config{URL: server.URL, GitHub: github, ClientID: "app", ClientSecret: keys.NewSecret("secret")})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnswers(t *testing.T) {
	for _, test := range []struct {
		github       bool
		status       int
		header, body string
		want         error
	}{
		{false, 200, "", `{"active":true,"sub":"42"}`, nil},
		{false, 200, "", `{"active":true,"sub":42,"exp":99999999999}`, nil},
		{false, 200, "", `{"active":false,"sub":"42"}`, glados.ErrBadToken},
		{false, 200, "", `{"active":true,"sub":"42","exp":1}`, glados.ErrBadToken},
		{false, 200, "", `{"active":"true","sub":"42"}`, glados.ErrUnavailable},
		{false, 200, "", `{"active":true}`, glados.ErrUnavailable},
		{false, 200, "", `{"active":true,"sub":null}`, glados.ErrUnavailable},
		{false, 200, "", `{"sub":"42"}`, glados.ErrUnavailable},
		{false, 200, "", token, glados.ErrUnavailable},
		{false, 200, "", `{"active":true,"sub":"42","more":"` + strings.Repeat("x", maxReply) + `"}`, glados.ErrUnavailable},
		{false, 307, "Location", ``, glados.ErrUnavailable},
		{false, 401, "", ``, glados.ErrUnavailable},
		{false, 403, "", ``, glados.ErrUnavailable},
		{false, 404, "", ``, glados.ErrUnavailable},
		{false, 403, "Retry-After", ``, glados.ErrRateLimited},
		{false, 429, "", ``, glados.ErrRateLimited},
		{true, 200, "", `{"user":{"id":42},"app":{"client_id":"app"},"expires_at":null}`, nil},
		{true, 200, "", `{"user":{"id":42},"app":{"client_id":"another"}}`, glados.ErrBadToken},
		{true, 200, "", `{"user":{"id":42},"expires_at":"2020-01-01T00:00:00Z"}`, glados.ErrBadToken},
		{true, 200, "", `{"user":null}`, glados.ErrBadToken},
		{true, 404, "", ``, glados.ErrBadToken},
		{true, 422, "", ``, glados.ErrRateLimited},
		{true, 403, "", ``, glados.ErrRateLimited},
		{true, 500, "", token, glados.ErrUnavailable},
	} {
		var calls atomic.Int32
		id, err := checker(t, test.github, func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			if _, password, _ := r.BasicAuth(); password != "secret" || !test.github && r.PostFormValue("token") != token {
				t.Errorf("the request: %+v", r)
			}
			if test.header != "" {
				w.Header().Set(test.header, "1")
			}
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}).Fresh(t.Context(), token)
		if !errors.Is(err, test.want) || (id == "42") != (err == nil) || calls.Load() != 1 || strings.Contains(fmt.Sprint(err), token) {
			t.Errorf("%d %.80s: got %q, %v, after %d calls", test.status, test.body, id, err, calls.Load())
		}
	}
}

func TestRecentIsBoundedByAgeAndExpiry(t *testing.T) {
	start := time.Unix(1_000_000, 0)
	for exp, life := range map[int64]time.Duration{0: MaxAge, start.Unix() + 10: 10 * time.Second} {
		var calls atomic.Int32
		c := checker(t, false, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"active":%t,"sub":"42","exp":%d}`, calls.Add(1) == 1, exp)
		})
		for _, age := range []time.Duration{0, life - time.Second, life} {
			c.now = func() time.Time { return start.Add(age) }
			if _, err := c.Recent(t.Context(), token); (err == nil) != (age < life) {
				t.Errorf("at %v of %v: %v", age, life, err)
			}
		}
	}
}

func TestATimeoutIsARefusal(t *testing.T) {
	c := checker(t, false, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	})
	if _, err := c.Recent(t.Context(), token); !errors.Is(err, glados.ErrUnavailable) {
		t.Error(err)
	}
}

func TestTokensGoOnlyOverVerifiedTLS(t *testing.T) {
	for _, address := range []string{"http://issuer.example", "https://user:password@issuer.example", "issuer.example", ""} {
		if _, err := New(Config{URL: address}); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
	untrusted := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token was sent") }))
	defer untrusted.Close()
	c, _ := New(Config{URL: untrusted.URL})
	if _, err := c.Fresh(t.Context(), token); !errors.Is(err, glados.ErrUnavailable) {
		t.Error(err)
	}
}
