package introspect

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
)

// budgeted checks at a GitHub where the token "ID-anything" is that user's, and any other is bad. Its clock stands still.
func budgeted(t *testing.T) (check func(sender, token string) error, calls *atomic.Int64, now *time.Time) {
	calls, now = new(atomic.Int64), new(time.Unix(1_000_000, 0))
	c := checker(t, true, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		var body map[string]string
		_ = json.UnmarshalRead(r.Body, &body)
		if id, _, good := strings.Cut(body["access_token"], "-"); good {
			fmt.Fprintf(w, `{"user":{"id":%s}}`, id)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	c.now = func() time.Time { return *now }
	return func(sender, token string) error {
		_, err := c.Fresh(WithSender(t.Context(), sender), token)
		return err
	}, calls, now
}

func TestNoOneSpendsTheAppsCalls(t *testing.T) {
	for name, flood := range map[string]struct {
		request func(i int) (sender, token string)
		calls   time.Duration
		last    error
	}{
		"one token":           {func(int) (string, string) { return "a", "1-a" }, perUser.burst, glados.ErrRateLimited},
		"one user's tokens":   {func(i int) (string, string) { return "a", fmt.Sprint("1-", i) }, perUser.burst + perAddress.burst, glados.ErrRateLimited},
		"one bad token":       {func(int) (string, string) { return "a", "bad" }, 1, glados.ErrBadToken},
		"bad tokens":          {func(i int) (string, string) { return "a", fmt.Sprint(i) }, perAddress.burst, glados.ErrRateLimited},
		"from many addresses": {func(i int) (string, string) { return fmt.Sprint(i), fmt.Sprint(i) }, allStrangers.burst - 1, glados.ErrRateLimited},
	} {
		t.Run(name, func(t *testing.T) {
			check, calls, now := budgeted(t)
			err := check("a", "2-a")
			for i := range 1000 {
				err = check(flood.request(i))
			}
			if spent := calls.Load() - 1; !errors.Is(err, flood.last) || spent < int64(flood.calls) || spent > int64(flood.calls)+1 {
				t.Fatalf("the flood made %d calls, and ended with %v", spent, err)
			}
			if err := check("a", "2-a"); err != nil {
				t.Errorf("another user: %v", err)
			}
			if err := check("b", "3-a"); err != nil && name != "from many addresses" {
				t.Errorf("a new user: %v", err)
			}
			*now = now.Add(time.Minute)
			if err := check("a", "1-a"); err != nil {
				t.Errorf("a minute later: %v", err)
			}
		})
	}
}

func TestManyUsersMayComeFromOneAddress(t *testing.T) {
	check, _, _ := budgeted(t)
	for i := range 2 * int(allStrangers.burst) {
		if err := check("ingress", fmt.Sprint(i+1, "-a")); err != nil {
			t.Fatalf("user %d: %v", i, err)
		}
	}
}
