package github_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/test/githubtest"
	"glados-agent/keys/github"
	"glados-agent/keys/trust"
)

func begin(t *testing.T, answers ...githubtest.Answer) (*githubtest.Server, *github.Device) {
	t.Helper()
	s := githubtest.Start(t)
	s.Script(answers...)
	device, err := s.App().Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s, device
}

// serving is an app whose server is h.
func serving(t *testing.T, h http.HandlerFunc) github.App {
	web := httptest.NewTLSServer(h)
	t.Cleanup(web.Close)
	return github.App{URL: web.URL, ClientID: "id", CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})}
}

func TestLoginOutlastsPendingAndPassingFailures(t *testing.T) {
	s, device := begin(t, githubtest.Pending, githubtest.Down, githubtest.Dropped, githubtest.Pending)
	if device.UserCode != githubtest.UserCode || device.URL != s.URL+"/login/device" || time.Until(device.Expiry) < 14*time.Minute {
		t.Errorf("got %+v", device)
	}
	token, err := device.Wait(t.Context())
	if err != nil || s.Login(token.Access.Reveal()) == "" || token.Refresh.Empty() || time.Until(token.Expiry) < 7*time.Hour {
		t.Fatalf("got %+v, %v", token, err)
	}
	requests := s.Requests()
	if len(requests) != 6 || requests[0].Form.Get("scope") != "read:user user:email offline_access" {
		t.Errorf("sent %v", requests)
	}
}

func TestSlowDownTakesTheLongerInterval(t *testing.T) {
	s, device := begin(t, githubtest.SlowDown, githubtest.SlowDown, githubtest.Pending)
	if _, err := device.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	requests := s.Requests()
	for i, seconds := range []float64{1.2, githubtest.SlowInterval * 1.4, 15 * 1.4, 15 * 1.4} {
		if gap := requests[i+1].Time.Sub(requests[i].Time); gap < time.Duration(seconds*float64(github.Second)) {
			t.Errorf("poll %d came after only %v", i+1, gap)
		}
	}
}

func TestARefusalEndsTheLoginInOurOwnWords(t *testing.T) {
	for answer, want := range map[githubtest.Answer]string{
		githubtest.Denied: "denied", githubtest.Expired: "expired", "token_expired": "expired",
		"device_flow_disabled": "turned off", "incorrect_client_credentials": "client id", githubtest.Marker: "refused",
	} {
		s, device := begin(t, answer)
		_, err := device.Wait(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), githubtest.Marker) || len(s.Requests()) != 2 {
			t.Errorf("%s: %v after %d requests", answer, err, len(s.Requests()))
		}
	}
}

func TestWaitEndsWithTheCodeOrTheCaller(t *testing.T) {
	s, device := begin(t)
	s.Hold()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := device.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	device.Expiry = time.Now().Add(30 * time.Millisecond)
	if _, err := device.Wait(t.Context()); !errors.Is(err, github.ErrExpired) {
		t.Error(err)
	}
}

func TestBeginChecksWhatItWillShow(t *testing.T) {
	for _, c := range []struct {
		device, code, uri string
		good              bool
	}{
		{"d", "ABCD-1234", "https://HOST/login/device", true},
		{"", "ABCD-1234", "https://HOST/login/device", false},
		{"d", `AB\u001b[2JCD`, "https://HOST/login/device", false},
		{"d", "ABCD-1234", "http://HOST/login/device", false},
		{"d", "ABCD-1234", "https://HOST@other.invalid/login/device", false},
		{"d", "ABCD-1234", `https://HOST/login\u202e`, false},
	} {
		app := serving(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"device_code":"%s","user_code":"%s","verification_uri":"%s"}`, c.device, c.code, strings.Replace(c.uri, "HOST", r.Host, 1))
		})
		if _, err := app.Begin(t.Context()); (err == nil) != c.good {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestOnlyTheVerifiedAddressIsContacted(t *testing.T) {
	s := githubtest.Start(t)
	if _, err := (github.App{URL: s.URL, ClientID: "id"}).Begin(t.Context()); !errors.Is(err, trust.ErrUnknownCA) {
		t.Error(err)
	}
	if _, err := (github.App{URL: strings.Replace(s.URL, "https", "http", 1), ClientID: "id"}).Begin(t.Context()); err == nil || !strings.Contains(err.Error(), "https") {
		t.Error(err)
	}
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		app := serving(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, s.URL+r.URL.Path, status) })
		_, beginErr := app.Begin(t.Context())
		_, refreshErr := github.NewSource(app, expired(s.Issue()), nil).Token(t.Context())
		if beginErr == nil || refreshErr == nil {
			t.Errorf("%d: %v, %v", status, beginErr, refreshErr)
		}
	}
	if got := s.Requests(); len(got) != 0 {
		t.Errorf("sent %v", got)
	}
}
