package glados_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
	"glados-agent/keys"
	"glados-agent/keys/trust"
)

func TestADropIsRetriedOnlyWhereThatIsHarmless(t *testing.T) {
	for _, moment := range []stocktest.Moment{stocktest.Before, stocktest.During, stocktest.After} {
		forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
			if m.own && (moment == stocktest.After || !m.once) {
				return // stock's 404 is a whole answer
			}
			get(s.client.Health(t.Context())) // leaves a connection that net/http could replay on
			s.Drop(m.route, moment)
			want, requests := glados.Problem(""), 2
			if m.once || moment == stocktest.After && strings.Contains(m.route, "download") {
				want, requests = m.inDoubt(), 1
			}
			wantProblem(t, try(), want)
			wantRequests(t, s.Server, 1+requests)
		})
	}
}

func TestRetriesEndAfterThree(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	for range 5 {
		s.Intercept(glados.RouteQuery, answeringRaw(marker+"\r\n\r\n"))
	}
	_, err := s.client.List(t.Context(), glados.AllTitles)
	wantProblem(t, err, glados.ErrUnavailable)
	wantRequests(t, s.Server, 4)
	if strings.Contains(err.Error(), marker) {
		t.Errorf("the error quotes the server: %v", err)
	}
}

func TestAMutationThatWasNeverSentIsRetriedAndHadNoEffect(t *testing.T) {
	t.Parallel()
	listener := get(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	var connections atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	wantProblem(t, clientOf("https://"+listener.Addr().String(), nil).Start(t.Context(), someID), glados.ErrUnavailable)
	if got := connections.Load(); got != 4 {
		t.Errorf("%d connections", got)
	}
}

func TestAMutationNeverRidesAnOldConnection(t *testing.T) {
	forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
		_ = try() // leaves a connection, if the method keeps any
		var reused bool
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused = c.Reused }})
		_, _ = m.call(ctx, s.client, s.id)
		if reused == m.once {
			t.Errorf("reused: %v", reused)
		}
	})
}

func TestAnswersThatProveNothing(t *testing.T) {
	answers := []http.HandlerFunc{
		answering(http.StatusBadGateway, "text/html", marker),
		answering(http.StatusServiceUnavailable, "text/html", marker),
		answering(http.StatusGatewayTimeout, "text/html", marker),
		answering(http.StatusSeeOther, "text/html", marker),
		answering(http.StatusOK, "text/html", "<p>Log in "+marker),
		answering(http.StatusOK, "application/json", `["`+marker+`"]`),
		answering(http.StatusOK, "application/json", `{"`+marker+`":`),
	}
	forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
		for _, h := range answers {
			s.Intercept(m.route, h)
			wantProblem(t, try(), m.inDoubt())
		}
		wantRequests(t, s.Server, len(answers))
		if m.name != "User" {
			s.Intercept(m.route, answering(http.StatusOK, "application/json", `{"expId":"`+someID+`"}`))
			wantProblem(t, try(), m.inDoubt())
		}
	})
}

func TestAnswersThatProveThereWasNoEffect(t *testing.T) {
	forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
		notFound := glados.ErrUnavailable
		if m.own {
			notFound = glados.ErrUnsupported
		}
		for status, want := range map[int]glados.Problem{400: glados.ErrInvalid, 403: glados.ErrDenied, 404: notFound, 413: glados.ErrInvalid, 429: glados.ErrRateLimited} {
			s.Intercept(m.route, answering(status, "text/html", marker))
			wantProblem(t, try(), want)
		}
		for said, want := range map[string]glados.Problem{"degraded_mode": glados.ErrDegraded, marker: m.inDoubt()} {
			s.Intercept(m.route, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(glados.HeaderError, said)
				w.WriteHeader(http.StatusServiceUnavailable)
			})
			wantProblem(t, try(), want)
		}
	})
}

func TestNoRedirectIsFollowed(t *testing.T) {
	forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
		elsewhere := stocktest.Start(t) // has the same certificate
		s.Redirect(m.route, elsewhere.URL+m.route+"?"+marker)
		wantProblem(t, try(), glados.ErrUnavailable)
		wantRequests(t, s.Server, 1)
		wantRequests(t, elsewhere, 0)
	})
}

func TestEveryRequestHasADeadline(t *testing.T) {
	forEachMethod(t, func(t *testing.T, s scene, m method, try func() error) {
		s.client.SetPatience(400 * time.Millisecond)
		s.Intercept(m.route, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		if err := try(); !errors.Is(err, trust.ErrTimeout) {
			t.Error(err)
		}
	})
}

func TestACallersCancelIsSeenBesideTheProblem(t *testing.T) {
	forEachMethod(t, func(t *testing.T, s scene, m method, _ func() error) {
		ctx, cancel := context.WithCancel(t.Context())
		s.Intercept(m.route, func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
		})
		_, err := m.call(ctx, s.client, s.id)
		wantProblem(t, err, m.inDoubt())
		if !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestACutOrStalledDownloadNeverEndsInEOF(t *testing.T) {
	t.Parallel()
	for _, kind := range []glados.Kind{glados.Results, glados.Archive} { // chunked, and with a length
		s := newScene(t)
		s.client.SetPatience(time.Second)
		s.Cut(kind.Route(), 4)
		s.Stall(kind.Route(), 4)
		for range 2 {
			got, err := fetch(t.Context(), s.client, s.id, kind)
			wantProblem(t, err, glados.ErrUnavailable)
			if got != "the " || errors.Is(err, io.EOF) {
				t.Errorf("got %q, %v", got, err)
			}
		}
	}
	s := newScene(t)
	for _, head := range []string{"Connection: close", "Content-Encoding: gzip\r\nContent-Length: 3"} {
		s.Intercept(glados.RouteResults, answeringRaw("HTTP/1.1 200 OK\r\nContent-Type: text/csv\r\n"+head+"\r\n\r\na,b"))
		_, err := fetch(t.Context(), s.client, s.id, glados.Results)
		wantProblem(t, err, glados.ErrUnavailable)
	}
}

func TestASlowReaderIsNoStall(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.client.SetPatience(time.Second)
	release := s.Stall(glados.RouteArchive, 4)
	body, size, err := s.client.Download(t.Context(), s.id, glados.Archive)
	check(err)
	defer body.Close()
	get(io.ReadFull(body, make([]byte, 4)))
	time.Sleep(1200 * time.Millisecond)
	release()
	if rest := get(io.ReadAll(body)); string(rest) != "output" || size != 10 {
		t.Errorf("got %q of %d", rest, size)
	}
}

func TestAnEndlessReplyIsRefused(t *testing.T) {
	s := newScene(t)
	s.Intercept(glados.RouteTokenAuth, answering(http.StatusOK, "application/json", `{"_id":"`+someID+`"}`+strings.Repeat(" ", 64<<10)))
	_, err := s.client.User(t.Context())
	wantProblem(t, err, glados.ErrUnavailable)
}

func TestTLSIsAlwaysVerified(t *testing.T) {
	s := stocktest.Start(t)
	err := clientOf(s.URL, nil).Start(t.Context(), someID)
	wantProblem(t, err, glados.ErrUnavailable)
	if !errors.Is(err, glados.ErrUnknownCA) {
		t.Error(err)
	}
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	for url, want := range map[string]string{
		strings.Replace(s.URL, "127.0.0.1", "localhost", 1): "another host name",
		strings.Replace(plain.URL, "http", "https", 1):      "does not speak TLS",
	} {
		if _, err := clientOf(url, s.CA).User(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wantRequests(t, s, 0)
	get(clientOf(s.URL+"//", s.CA).User(t.Context())) // stock would redirect a double slash
}

func TestNewRefusesAnUnsafeAddressOrABadCA(t *testing.T) {
	for _, url := range []string{"", "http://localhost", "localhost", "https://", "https://u:p@localhost", "https://localhost?x", "https://localhost#"} {
		if _, err := glados.New(glados.Config{URL: url}); err == nil {
			t.Errorf("took %q", url)
		}
	}
	if _, err := glados.New(glados.Config{URL: "https://localhost", CA: []byte("not PEM")}); err == nil {
		t.Error("took a bad CA")
	}
	transport := get(trust.Transport(nil))
	if transport.Proxy != nil || transport.TLSClientConfig.MinVersion < tls.VersionTLS12 || slices.Contains(transport.TLSClientConfig.NextProtos, "h2") {
		t.Error("the transport may use a proxy, old TLS or HTTP/2")
	}
}

func TestATokenErrorIsKeptAndNothingIsSent(t *testing.T) {
	s, ended := stocktest.Start(t), errors.New("ended")
	c := get(glados.New(glados.Config{URL: s.URL, CA: s.CA, Token: func(context.Context) (keys.Secret, error) { return keys.Secret{}, ended }}))
	err := c.Start(t.Context(), someID)
	wantProblem(t, err, glados.ErrUnavailable)
	if !errors.Is(err, ended) {
		t.Error(err)
	}
	wantRequests(t, s, 0)
}
