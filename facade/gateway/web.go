package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

const (
	mcpPath      = "/mcp"
	metadataPath = "/.well-known/oauth-protected-resource"
)

// HTTPCaller is the broker as the HTTP listener sees it.
type HTTPCaller interface {
	Caller
	// ProtectedResource says how web clients sign in, under the policy as it is now.
	ProtectedResource() tools.ProtectedResource
	// AdmitToken checks an OAuth access token, and records a refusal. The failure's code is InvalidArgument
	// for a bad token, Denied for a good one of the wrong holder, and another if it could not be checked.
	AdmitToken(ctx context.Context, token keys.Secret) (tools.Identity, *tools.Failure)
}

// site is the listener as web clients see it, through the operator's proxy. With no oauth in the policy it matches nothing.
type site struct {
	tools.ProtectedResource
	address url.URL
}

func siteOf(resource tools.ProtectedResource) site {
	address, err := url.Parse(strings.TrimSuffix(resource.URL, "/"))
	if err != nil {
		return site{}
	}
	return site{resource, *address}
}

func (s site) exists() bool { return s.URL != "" }

func (s site) hasHost(host string) bool {
	return s.exists() && strings.EqualFold(strings.TrimSuffix(host, ":443"), strings.TrimSuffix(s.address.Host, ":443"))
}

// ownOrigin is the origin of a page served from this Host.
func (s site) ownOrigin(host string) string {
	if s.hasHost(host) {
		return s.address.Scheme + "://" + strings.TrimSuffix(host, ":443")
	}
	return "http://" + host
}

// servesMCP takes the public path as well as the local one, since a proxy may or may not rewrite it.
func (s site) servesMCP(path string) bool {
	return path == mcpPath || s.exists() && strings.TrimSuffix(path, "/") == s.address.Path
}

func (s site) servesMetadata(path string) bool {
	rest, ok := strings.CutPrefix(path, metadataPath)
	return s.exists() && ok && (rest == "" || s.servesMCP(rest))
}

func (s site) serveMetadata(w http.ResponseWriter, r *http.Request) {
	auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: s.URL, ResourceName: serverName, AuthorizationServers: []string{s.Issuer},
		ScopesSupported: strings.Fields(s.Scope), BearerMethodsSupported: []string{"header"},
	}).ServeHTTP(w, r)
}

// challenge is the WWW-Authenticate of a 401.
func (s site) challenge() string {
	text := `Bearer realm="glados-agent"`
	if s.exists() {
		text += fmt.Sprintf(`, resource_metadata="%s://%s%s%s"`, s.address.Scheme, s.address.Host, metadataPath, s.address.EscapedPath())
	}
	if s.Scope != "" {
		text += fmt.Sprintf(", scope=%q", s.Scope)
	}
	return text
}

func (s site) askForBearer(w http.ResponseWriter) {
	advice := `send "Authorization: Bearer SECRET", with a secret from "glados-agent token NAME"`
	if s.exists() {
		advice = "sign in with OAuth, or " + advice
	}
	w.Header().Set("WWW-Authenticate", s.challenge())
	http.Error(w, advice, http.StatusUnauthorized)
}

var tokenStatuses = map[tools.Code]int{
	tools.InvalidArgument: http.StatusUnauthorized, tools.Denied: http.StatusForbidden, tools.RateLimited: http.StatusTooManyRequests,
}

// admitToken has the broker check an access token, and answers if it refuses. Only a bad token gets a 401, on which a client signs in again.
func (h *HTTP) admitToken(w http.ResponseWriter, r *http.Request, s site, token keys.Secret) (tools.Identity, bool) {
	who, failure := h.caller.AdmitToken(r.Context(), token)
	if failure == nil {
		// Waiting for the issuer has used up some of the time allowed. An error means that the connection has closed.
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(h.server.ReadTimeout))
		_ = control.SetWriteDeadline(time.Now().Add(h.server.WriteTimeout))
		return who, true
	}
	status := cmp.Or(tokenStatuses[failure.Code], http.StatusServiceUnavailable)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", s.challenge()+`, error="invalid_token"`)
	}
	http.Error(w, failure.Advice, status)
	return who, false
}
