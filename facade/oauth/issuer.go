package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"glados-agent/facade/policy"
	"glados-agent/keys/trust"
)

const (
	// issuerTimeout bounds one look at what the issuer publishes, and one introspection.
	issuerTimeout = 5 * time.Second
	maxReply      = 256 << 10
	// What the issuer publishes is fetched at most this often, after a burst.
	fetchPeriod = 5 * time.Second
	fetchBurst  = 3
)

var (
	errElsewhere   = errors.New("its metadata names an endpoint on another host, or without https")
	errOtherIssuer = errors.New("its metadata names another issuer; oauth.issuer must match it exactly, a last slash included")
	errBadReply    = errors.New("its answer is malformed, cut short or over 256 KiB")
)

// statusError is an answer other than 200. A redirect is one.
type statusError int

func (s statusError) Error() string { return fmt.Sprint("it answered with the status ", int(s)) }

// issuer is the identity provider that the operator named.
type issuer struct {
	config policy.OAuth
	now    func() time.Time
	client *http.Client

	fetches *rate.Limiter
	flight  singleflight.Group
	last    atomic.Pointer[publication] // the last that was fetched whole
	failure error                       // of the last fetch; only the one in flight uses it
}

// publication is what an issuer publishes.
type publication struct {
	at            time.Time
	keys          oidc.StaticKeySet
	introspection string
}

func newIssuer(config policy.OAuth, now func() time.Time) (*issuer, error) {
	address, err := url.Parse(config.Issuer)
	if err != nil {
		return nil, err
	}
	transport, err := trust.Transport([]byte(config.CA))
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: oneHost{address.Host, transport}}
	return &issuer{config: config, now: now, client: client, fetches: rate.NewLimiter(rate.Every(fetchPeriod), fetchBurst)}, nil
}

// published returns what the issuer publishes, fetching it if the copy is as old as maxAge.
// When it may not fetch yet, the outcome of the last fetch stands.
func (i *issuer) published(ctx context.Context, maxAge time.Duration) (*publication, error) {
	if p := i.last.Load(); p != nil && i.now().Sub(p.at) < maxAge {
		return p, nil
	}
	return shared(ctx, &i.flight, "", func(ctx context.Context) (*publication, error) {
		if i.fetches.AllowN(i.now(), 1) {
			p, err := i.fetch(ctx)
			if i.failure = describe(err); err == nil {
				i.last.Store(p)
			}
		}
		return i.last.Load(), i.failure
	})
}

// shared calls ask once for all who want the same key at the same time. One who hangs up does not end it for the others.
func shared[T any](ctx context.Context, flight *singleflight.Group, key string, ask func(context.Context) (T, error)) (T, error) {
	result, err, _ := flight.Do(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), issuerTimeout)
		defer cancel()
		return ask(ctx)
	})
	return result.(T), err
}

func (i *issuer) fetch(ctx context.Context) (*publication, error) {
	found, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	p := &publication{at: i.now(), introspection: found.Introspection}
	if found.Keys == "" {
		return p, nil // it issues only opaque tokens
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, found.Keys, nil)
	if err != nil {
		return nil, errElsewhere
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := i.send(request, &set); err != nil {
		return nil, err
	}
	for _, text := range set.Keys {
		// A key of an unknown kind spoils none of the others.
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			p.keys.PublicKeys = append(p.keys.PublicKeys, key.Key)
		}
	}
	return p, nil
}

type endpoints struct {
	Keys          string `json:"jwks_uri"`
	Introspection string `json:"introspection_endpoint"`
}

// discover reads OpenID Connect's metadata, or else plain OAuth's (RFC 8414).
func (i *issuer) discover(ctx context.Context) (found endpoints, err error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.config.Issuer)
	if err == nil {
		err = provider.Claims(&found)
		return found, err
	}
	if _, answered := errors.AsType[statusError](err); answered {
		if m, _ := auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(i.config.Issuer, "/"), i.client); m != nil {
			return endpoints{m.JWKSURI, m.IntrospectionEndpoint}, nil
		}
	}
	return found, err
}

// send decodes the JSON that answers a request.
func (i *issuer) send(request *http.Request, reply any) error {
	request.Header.Set("Accept", "application/json")
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.UnmarshalRead(response.Body, reply)
}

// describe restates the error of a request in fixed words, since it may quote the answer.
func describe(err error) error {
	status, answered := errors.AsType[statusError](err)
	_, mismatch := errors.AsType[*oidc.IssuerMismatchError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	switch {
	case err == nil:
		return nil
	case answered:
		err = status
	case mismatch:
		err = errOtherIssuer
	case errors.Is(err, errElsewhere):
		err = errElsewhere
	case unanswered:
		err = trust.Cause(err)
	default:
		err = errBadReply
	}
	return fmt.Errorf("the issuer failed: %w", err)
}

// oneHost is a transport that reaches only one host, over TLS (S-6). It passes on only
// a 200, so that no client above it can follow a redirect, and only so much of its body.
type oneHost struct {
	host string
	next http.RoundTripper
}

func (o oneHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" || !strings.EqualFold(strings.TrimSuffix(request.URL.Host, ":443"), strings.TrimSuffix(o.host, ":443")) {
		return nil, errElsewhere
	}
	response, err := o.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	return response, nil
}
