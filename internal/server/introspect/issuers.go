package introspect

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/internal/glados"
	"glados-agent/keys"
	"glados-agent/keys/trust"
)

// GitHubAPI is where github.com checks tokens.
const GitHubAPI = "https://api.github.com"

const (
	timeout  = 4 * time.Second
	maxReply = 64 << 10
)

var userID = regexp.MustCompile(`^[\w.:@|-]{1,64}$`)

// Config says whom to ask.
type Config struct {
	// URL is an RFC 7662 endpoint, or if GitHub is set, the root of GitHub's API.
	URL    string
	GitHub bool
	// ClientID and ClientSecret sign the server in. Only GitHub must have them.
	ClientID     string
	ClientSecret keys.Secret
	CA           []byte // PEM; if given, the only roots
}

type issuer struct {
	Config
	client *http.Client
}

// New refuses an address that would carry tokens over the network in the clear.
func New(config Config) (*Checker, error) {
	u, err := url.Parse(config.URL)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !loopback(u.Hostname())) {
		return nil, errors.New("the address for token checks must be https (or http on loopback), with no password in it")
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{}, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}
	if config.CA != nil {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CA) {
			return nil, errors.New("the CA file for token checks holds no PEM certificate")
		}
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	i := issuer{config, &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: noRedirect}}
	checker := &Checker{ask: i.askStandard, now: time.Now, cache: map[[sha256.Size]byte]answer{}}
	if config.GitHub {
		now := func() time.Time { return checker.now() }
		checker.ask = (&budget{ask: i.askGitHub, now: now, paidAt: map[account]time.Time{}, owners: map[[sha256.Size]byte]answer{}}).check
	}
	return checker, nil
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

func (i issuer) askStandard(ctx context.Context, token string) (answer, error) {
	var reply struct {
		Active *bool          `json:"active"`
		Sub    jsontext.Value `json:"sub"` // a string, though some issuers send GitHub's number
		Exp    float64        `json:"exp"`
	}
	form := url.Values{"token": {token}, "token_type_hint": {"access_token"}}
	if _, err := i.post(ctx, i.URL, "application/x-www-form-urlencoded", []byte(form.Encode()), &reply); err != nil {
		return answer{}, err
	}
	a := answer{githubID: strings.Trim(string(reply.Sub), `"`)}
	switch {
	case reply.Active == nil:
		return answer{}, unavailable(`the reply has no "active"`)
	case !*reply.Active:
		return answer{}, glados.ErrBadToken
	case reply.Sub.Kind() == 'n' || !userID.MatchString(a.githubID):
		return answer{}, unavailable(`the reply has no usable "sub"`)
	case reply.Exp != 0:
		a.expiry = time.Unix(int64(reply.Exp), 0)
	}
	return a, nil
}

func (i issuer) askGitHub(ctx context.Context, token string) (answer, error) {
	var reply struct {
		Expiry time.Time `json:"expires_at"`
		User   struct {
			ID int64 `json:"id"`
		} `json:"user"`
		App struct {
			ClientID string `json:"client_id"`
		} `json:"app"`
	}
	body, err := json.Marshal(map[string]string{"access_token": token})
	if err != nil {
		return answer{}, glados.ErrBadToken // not UTF-8
	}
	address := strings.TrimSuffix(i.URL, "/") + "/applications/" + url.PathEscape(i.ClientID) + "/token"
	switch status, err := i.post(ctx, address, "application/json", body, &reply); {
	case status == http.StatusNotFound:
		return answer{}, glados.ErrBadToken
	case status == http.StatusUnprocessableEntity: // also GitHub's word for too many requests, so the token may be good
		return answer{}, glados.ErrRateLimited
	case err != nil:
		return answer{}, err
	case reply.User.ID == 0 || reply.App.ClientID != "" && reply.App.ClientID != i.ClientID:
		return answer{}, glados.ErrBadToken
	}
	return answer{strconv.FormatInt(reply.User.ID, 10), reply.Expiry}, nil
}

// post decodes a 200 into reply. GitHub's holds the token, so no error quotes it.
func (i issuer) post(ctx context.Context, address, contentType string, body []byte, reply any) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, unavailable(err.Error())
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Accept", "application/json")
	if i.ClientID != "" {
		request.SetBasicAuth(url.QueryEscape(i.ClientID), url.QueryEscape(i.ClientSecret.Reveal())) // RFC 6749, 2.3.1
	}
	response, err := i.client.Do(request)
	if err != nil {
		return 0, unavailable(trust.Cause(err).Error())
	}
	defer response.Body.Close()
	status = response.StatusCode
	// GitHub says 403 for a rate limit. From another issuer, a bare 403 rejects the server's own login.
	announced := response.Header.Get("Retry-After") != "" || response.Header.Get("X-Ratelimit-Remaining") == "0"
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusForbidden && (i.GitHub || announced):
		return status, glados.ErrRateLimited
	case status != http.StatusOK:
		return status, unavailable("HTTP " + strconv.Itoa(status))
	case json.UnmarshalRead(io.LimitReader(response.Body, maxReply), reply) != nil:
		return status, unavailable("the reply is not the expected JSON")
	}
	return status, nil
}

func unavailable(cause string) error {
	return fmt.Errorf("%w: checking a token: %s", glados.ErrUnavailable, cause)
}
