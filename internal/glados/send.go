package glados

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"glados-agent/keys"
	"glados-agent/keys/trust"
)

const (
	// patience is how long a request may take, or a transfer may stand still.
	// It outlasts the minute for which stock GLADOS hangs when its database is down.
	patience = 75 * time.Second

	maxRetries = 3
	firstPause = 50 * time.Millisecond

	maxReply   = 64 << 10
	maxListing = 64 << 20
)

// call is one request.
type call struct {
	route  string
	fields Request // the body, unless there is a form
	form   *form
	kind   Kind // of a download
	once   bool // a repeat could do harm

	token keys.Secret // filled in by send
}

// inDoubt is the error of a request that the server may have acted on.
func (r *call) inDoubt(cause error) error {
	if r.once {
		return because(ErrUnknown, cause)
	}
	return because(ErrUnavailable, cause)
}

// answer is a 200: its JSON, or for a download its open body.
type answer struct {
	json []byte
	body *download
}

// send makes the request, and repeats it after a transport failure if that is harmless (I-1).
func (c *Client) send(ctx context.Context, r *call) (answer, error) {
	if r.route != RouteHealth {
		var err error
		if r.token, err = c.token(ctx); err != nil {
			return answer{}, because(ErrUnavailable, err)
		}
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, RandomizationFactor: 0.5, Multiplier: 3, MaxInterval: time.Second}
	for retries := 0; ; retries++ {
		a, repeat, err := c.attempt(ctx, r, r.once || retries > 0) // one stale connection makes the others suspect
		if !repeat || retries == maxRetries {
			return a, err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return answer{}, because(ErrUnavailable, ctx.Err())
		}
	}
}

// attempt sends the request one time. repeat says that it failed in a way that allows another.
func (c *Client) attempt(ctx context.Context, r *call, fresh bool) (a answer, repeat bool, err error) {
	w := startWatch(ctx, c.patience+time.Duration(r.fields.WaitSeconds)*time.Second)
	defer func() {
		if a.body == nil {
			w.end()
		}
	}()
	request, err := c.newRequest(w, r)
	if err != nil {
		return answer{}, false, because(ErrInvalid, errUnsendable)
	}
	response, sent, err := c.roundTrip(request, fresh)
	if err != nil {
		repeat, err = r.broken(w.cause(err), sent)
		return answer{}, repeat, err
	}
	if response.StatusCode == http.StatusOK && r.kind != "" {
		a.body, err = newDownload(response, r.kind, w)
		return a, false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		if cause := context.Cause(w.ctx); cause != nil && !r.once { // a handler in memory refuses what we ourselves broke off
			return answer{}, false, because(ErrUnavailable, cause)
		}
		return answer{}, false, r.refusal(response)
	}
	limit := int64(maxReply)
	if r.route == RouteQuery {
		limit = maxListing
	}
	if a.json, err = io.ReadAll(io.LimitReader(response.Body, limit+1)); err != nil {
		repeat, err = r.broken(w.cause(err), true)
		return answer{}, repeat, err
	}
	if int64(len(a.json)) > limit {
		return answer{}, false, r.inDoubt(errTooLong)
	}
	return a, false, nil
}

// broken judges a transport failure.
func (r *call) broken(cause error, sent bool) (repeat bool, err error) {
	if r.once && sent {
		return false, because(ErrUnknown, cause)
	}
	return trust.Transient(cause), because(ErrUnavailable, cause)
}

// roundTrip also reports whether any of the request can have reached the server.
func (c *Client) roundTrip(request *http.Request, fresh bool) (response *http.Response, sent bool, err error) {
	if !fresh {
		response, err = c.pooled.RoundTrip(request)
		return response, true, err
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err = c.fresh.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	return response, connected.Load(), err
}

func (c *Client) newRequest(w *watch, r *call) (*http.Request, error) {
	if r.route == RouteHealth {
		return http.NewRequestWithContext(w.ctx, http.MethodGet, c.base+r.route, http.NoBody)
	}
	p, err := r.payload(w)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, c.base+r.route, p.content)
	if err != nil {
		return nil, err
	}
	request.ContentLength, request.GetBody = p.size, nil // without GetBody, net/http cannot repeat it behind our back
	request.Header.Set("Content-Type", p.contentType)
	if !r.token.Empty() {
		request.Header.Set("Authorization", "Bearer "+r.token.Reveal())
	}
	if agent, ok := w.ctx.Value(agentKey{}).(string); ok {
		request.Header.Set(HeaderAgent, agent)
	}
	return request, nil
}

// payload is a request's body. It carries the token too, since stock GLADOS ignores the header.
type payload struct {
	content     io.Reader
	size        int64
	contentType string
}

func (r *call) payload(w *watch) (payload, error) {
	if r.form != nil {
		return r.form.payload(r.token, w)
	}
	fields := r.fields
	fields.Token = r.token.Reveal()
	data, err := json.Marshal(&fields)
	return payload{bytes.NewReader(data), int64(len(data)), "application/json"}, err
}

// watch ends a request that runs out of time. A transfer rewinds it as it makes progress.
type watch struct {
	ctx   context.Context
	abort context.CancelCauseFunc
	timer *time.Timer
	limit time.Duration
}

func startWatch(ctx context.Context, limit time.Duration) *watch {
	ctx, abort := context.WithCancelCause(ctx)
	return &watch{ctx, abort, time.AfterFunc(limit, func() { abort(trust.ErrTimeout) }), limit}
}

func (w *watch) rewind() { w.timer.Reset(w.limit) }

func (w *watch) end() {
	w.timer.Stop()
	w.abort(nil)
}

// cause says in our own words why the transport returned err.
func (w *watch) cause(err error) error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return trust.Cause(err)
}
