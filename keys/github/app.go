// Package github gets a user's GitHub token by the device flow, and keeps it
// fresh. Its errors are fixed text: none quotes GitHub or a token.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"glados-agent/keys"
	"glados-agent/keys/trust"
)

const (
	// DefaultURL is GitHub itself.
	DefaultURL = "https://github.com"
	// DefaultClientID is the public OAuth app that the GLADOS CLI logs in with.
	DefaultClientID = "Ov23livJkEfAtIMMnwIP"

	requestTimeout = 20 * time.Second
)

// Errors that callers act on.
var (
	ErrSignIn      = errors.New("the GitHub login has ended")
	ErrDenied      = errors.New("the login was denied on GitHub")
	ErrExpired     = errors.New("the code expired before it was entered; log in again")
	ErrUnreachable = errors.New("cannot reach GitHub")
)

var (
	errPending    = errors.New("the code has not been entered yet")
	errSlowDown   = errors.New("GitHub asks for fewer requests")
	errClientID   = errors.New("GitHub does not know this client id")
	errUnreadable = errors.New("the reply is not one that GitHub gives")
)

// refusals are GitHub's error codes.
var refusals = map[string]error{
	"authorization_pending":        errPending,
	"slow_down":                    errSlowDown,
	"access_denied":                ErrDenied,
	"expired_token":                ErrExpired,
	"token_expired":                ErrExpired,
	"bad_refresh_token":            ErrSignIn,
	"invalid_grant":                ErrSignIn,
	"incorrect_client_credentials": errClientID,
	"Not Found":                    errClientID,
	"incorrect_device_code":        errors.New("GitHub does not know this code; log in again"),
	"unsupported_grant_type":       errors.New("this GitHub server does not offer the device flow; log in with a token"),
	"device_flow_disabled":         errors.New("the device flow is turned off for this client id; turn it on in the app's settings, or log in with a token"),
}

// App is an OAuth app on a GitHub server.
type App struct {
	URL, ClientID string
	CA            []byte // PEM, trusted beside the system's roots; optional
	Proxy         string // a URL; optional
}

// Token is a login. One with no Expiry lasts until it is revoked; Refresh may be empty.
type Token struct {
	Access, Refresh keys.Secret
	Expiry          time.Time
}

// client sends requests to an App's server.
type client struct {
	base, clientID string
	transport      http.RoundTripper
}

func (a App) client() (*client, error) {
	base, err := trust.BaseURL(a.URL)
	if err != nil {
		return nil, fmt.Errorf("GitHub's URL: %w", err)
	}
	transport, err := trust.TransportVia(a.Proxy, a.CA)
	if err != nil {
		return nil, err
	}
	// A refresh that is lost on a stale connection could not be told from one that GitHub acted on.
	transport.DisableKeepAlives = true
	return &client{base, a.ClientID, transport}, nil
}

// RoundTrip asks for JSON, and drops the target of a redirect, so that http.Client cannot follow it.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept", "application/json")
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		response.Header.Del("Location")
	}
	return response, err
}

// context makes x/oauth2 use the client.
func (c *client) context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: c, Timeout: requestTimeout})
}

var tokenShape = regexp.MustCompile(`^[!-~]+$`)

// grant makes one request to the token endpoint. With a refusal, interval is the seconds that GitHub asks for between polls.
func (c *client) grant(ctx context.Context, params url.Values) (t Token, interval int64, err error) {
	config := clientcredentials.Config{
		ClientID:       c.clientID,
		TokenURL:       c.base + "/login/oauth/access_token",
		EndpointParams: params,
		AuthStyle:      oauth2.AuthStyleInParams, // unset, every refusal is followed by a second request
	}
	got, err := config.Token(c.context(ctx))
	if err != nil {
		interval, err = explain(err)
		return Token{}, interval, err
	}
	if !tokenShape.MatchString(got.AccessToken + got.RefreshToken) {
		return Token{}, 0, errUnreadable
	}
	// Round(0) leaves the wall clock, which goes on while a laptop sleeps.
	return Token{keys.NewSecret(got.AccessToken), keys.NewSecret(got.RefreshToken), got.Expiry.Round(0)}, 0, nil
}

// explain restates an error of x/oauth2, which would quote the reply. A temporary failure wraps ErrUnreachable.
func explain(err error) (interval int64, cause error) {
	if _, ok := errors.AsType[*url.Error](err); ok {
		return 0, fmt.Errorf("%w: %w", ErrUnreachable, trust.Cause(err))
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return 0, fmt.Errorf("%w: %w", ErrUnreachable, errUnreadable)
	}
	var body struct {
		Error    string `json:"error"`
		Interval int64  `json:"interval"`
	}
	_ = json.Unmarshal(refusal.Body, &body) // a gateway's error page has neither
	status := refusal.Response.StatusCode
	switch {
	case refusals[body.Error] != nil:
		return body.Interval, refusals[body.Error]
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return 0, fmt.Errorf("%w: HTTP status %d", ErrUnreachable, status)
	}
	return 0, fmt.Errorf("GitHub refused the request, with HTTP status %d", status)
}
