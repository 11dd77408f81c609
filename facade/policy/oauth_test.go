package policy

import (
	"strings"
	"testing"
)

func TestOAuthKeys(t *testing.T) {
	const good = "issuer: https://id.example.test/realm/, public_url: https://lab.example.test/mcp"
	for text, fault := range map[string]string{
		"{" + good + "}": "",
		"{" + good + ", scope: a b, client_id: lab}":             "",
		"{issuer: https://a.test, public_url: 'http://[::1]:8'}": "",
		"{}":                       "needs the keys",
		"yes":                      "needs the keys",
		"{issuer: https://a.test}": "oauth.public_url",
		"{issuer: http://127.0.0.1:1, public_url: https://b.test}":     "oauth.issuer",
		"{issuer: 'https://u:p@a.test', public_url: https://b.test}":   "no user name",
		"{issuer: https://a.test, public_url: http://b.test}":          "oauth.public_url",
		"{issuer: https://a.test, public_url: 'https://b.test/#x'}":    "fragment",
		`{issuer: https://a.test, public_url: 'https://b.test/"x="y'}`: "quote",
		"{" + good + `, scope: "a\nb"}`:                                "oauth.scope",
		"{" + good + ", ca: ca.pem}":                                   "the certificate itself",
		"{" + good + ", audience: x}":                                  `unknown key "audience"`,
		"{" + good + ", client_secret: x}":                             "secret set " + OAuthSecret,
	} {
		p, err := Read(strings.NewReader("oauth: " + text))
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) || err == nil && !strings.Contains(p.String(), "oauth.issuer=https://") {
			t.Errorf("%s: got %v and %v, want %q", text, p, err, fault)
		}
	}
}
