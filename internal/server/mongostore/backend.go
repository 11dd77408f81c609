package mongostore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
	"glados-agent/keys/trust"
)

const backendTimeout = 10 * time.Second

// errRejected means that the backend answered, and did not act.
var errRejected = errors.New("the backend rejected the request")

// Backend is the GLADOS service that schedules runs on Kubernetes. An error of
// its calls wraps glados.ErrUnavailable if nothing happened, else glados.ErrUnknown.
type Backend struct {
	url    *url.URL
	client *http.Client
}

// NewBackend takes plain HTTP too, which is all that GLADOS's backend speaks. It is sent only ids.
func NewBackend(address string) (*Backend, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the backend's address must be an http or https URL, with no password in it")
	}
	return &Backend{u, &http.Client{
		Timeout: backendTimeout,
		// A kept connection that had died would leave it unknown whether a start arrived.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (b *Backend) start(ctx context.Context, id string) error {
	return post(ctx, b, "experiment", map[string]map[string]string{"experiment": {"id": id}})
}

func (b *Backend) cancel(ctx context.Context, id string) error {
	return post(ctx, b, "cancelExperiment", map[string]string{"jobName": "runner-" + id})
}

func post[T any](ctx context.Context, b *Backend, route string, body T) error {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	data, _ := json.Marshal(body) // maps of ids
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url.JoinPath(route).String(), bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("%w: %w", glados.ErrUnavailable, err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := b.client.Do(request)
	if err != nil && connected.Load() {
		return fmt.Errorf("%w: the backend: %w", glados.ErrUnknown, trust.Cause(err))
	} else if err != nil {
		return fmt.Errorf("%w: the backend: %w", glados.ErrUnavailable, trust.Cause(err))
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status == http.StatusInternalServerError:
		return fmt.Errorf("%w: %w", glados.ErrUnavailable, errRejected)
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout:
		return fmt.Errorf("%w: a proxy before the backend answered HTTP %d", glados.ErrUnknown, status)
	default:
		return fmt.Errorf("%w: the backend answered HTTP %d", glados.ErrUnavailable, status)
	}
}
