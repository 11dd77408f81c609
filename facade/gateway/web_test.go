package gateway

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// webBroker takes any token, as the subject of that name, after a delay.
type webBroker struct {
	*broker
	delay time.Duration
}

func (webBroker) ProtectedResource() tools.ProtectedResource {
	return tools.ProtectedResource{URL: "https://lab.example.test/mcp", Issuer: "https://id.example.test"}
}

func (b webBroker) AdmitToken(_ context.Context, token keys.Secret) (tools.Identity, *tools.Failure) {
	time.Sleep(b.delay)
	return tools.Identity{Web: tools.WebIdentity{Subject: token.Reveal()}}, nil
}

func TestEachWebIdentityHasItsOwnShareOfCalls(t *testing.T) {
	b := webBroker{broker: newBroker()}
	url := serveHTTP(t, b)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer close(b.release)
	for range maxAgentCalls {
		calls.Go(func() { do(t, newPost(url, toolCall("1", doWait), "Authorization", "Bearer eve")) })
	}
	b.wantWaiting(t, maxAgentCalls)
	for subject, want := range map[string]string{"eve": "rate_limited", "ada": "exact"} {
		_, body := do(t, newPost(url, toolCall("1", "{}"), "Authorization", "Bearer "+subject))
		wantText(t, body, want)
	}
}

func TestASlowIssuerDoesNotUseUpTheTimeForTheBody(t *testing.T) {
	t.Parallel()
	url := serveHTTP(t, webBroker{newBroker(), peerTimeout})
	if status, body := do(t, newPost(url, toolCall("1", "{}")+strings.Repeat(" ", 32<<10))); status != http.StatusOK {
		t.Errorf("got %d: %s", status, body)
	}
}

func TestAFloodWaitsForANewConnectionToBeRead(t *testing.T) {
	l := newConnLimiter()
	first := l.add(io.NopCloser(nil))
	for range maxConnections - 1 {
		if l.graceLeft(first.opened) != 0 {
			t.Fatal("a connection waits below the limit")
		}
		l.add(io.NopCloser(nil))
	}
	if l.graceLeft(first.opened) != introductionGrace || l.graceLeft(first.opened.Add(introductionGrace)) != 0 {
		t.Error("the oldest connection does not get its grace, and no more")
	}
}
