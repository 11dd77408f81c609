//go:build interop

package interop

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"

	"glados-agent/internal/test/interop/scratch"
)

// withBearer stands in front of the broker, because the conformance suite cannot send a header. It keeps the Host.
func withBearer(t *testing.T, b broker) string {
	target, err := url.Parse(b.url)
	must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		r.Out.Header.Set("Authorization", "Bearer "+b.bearer)
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL + target.Path
}

// The suite's other scenarios need its own fixture tools, or features that this server does not declare.
func TestConformance(t *testing.T) {
	endpoint := withBearer(t, startBroker(t))
	passed := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed`)
	for _, suite := range []struct {
		name             string
		flags, scenarios []string
	}{
		{"handshake", nil, []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"}},
		{"stateless", []string{"--spec-version", "2026-07-28"},
			[]string{"tools-list", "caching", "http-header-validation", "dns-rebinding-protection", "server-sse-multiple-streams"}},
	} {
		for _, scenario := range suite.scenarios {
			t.Run(suite.name+"/"+scenario, func(t *testing.T) {
				args := []string{scratch.Module("conformance-" + suite.name + "/dist/index.js"), "server", "--url", endpoint, "--scenario", scenario}
				out := scratch.NewUser(t).Run(scratch.Node(), append(args, suite.flags...)...)
				if !passed.MatchString(out) {
					t.Fatal(out)
				}
				t.Log(passed.FindString(out))
			})
		}
	}
}
