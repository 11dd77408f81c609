package glados

import (
	"context"
	"net/http"
	"net/http/httptest"
	"time"

	"glados-agent/keys"
)

// SetPatience shortens the client's deadline.
func (c *Client) SetPatience(d time.Duration) { c.patience = d }

// ClientOf returns a client whose requests go straight to the handler.
func ClientOf(h http.HandlerFunc) *Client {
	token := func(context.Context) (keys.Secret, error) { return keys.NewSecret("a-token"), nil }
	return &Client{base: "https://glados.test", token: token, pooled: direct(h), fresh: direct(h), patience: patience}
}

type direct http.HandlerFunc

func (h direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}
