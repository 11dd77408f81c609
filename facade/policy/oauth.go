package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"glados-agent/keys/trust"
)

// OAuthSecret is the name of the stored secret that goes with OAuth.ClientID.
const OAuthSecret = "OAUTH_CLIENT_SECRET"

// OAuth says whose access tokens the HTTP listener takes. The zero value takes none.
type OAuth struct {
	Issuer string `json:"issuer" yaml:"issuer"`
	// PublicURL is where clients reach the listener, and the audience of their tokens.
	PublicURL string `json:"public_url" yaml:"public_url"`
	// Scope is what clients are told to ask the issuer for.
	Scope string `json:"scope,omitzero" yaml:"scope"`
	// ClientID is the broker's own name at the issuer, for introspection.
	ClientID string `json:"client_id,omitzero" yaml:"client_id"`
	// CA is PEM, trusted for the issuer beside the system's roots.
	CA string `json:"ca,omitzero" yaml:"ca"`
}

// UnmarshalYAML refuses unknown keys, and a mapping with nothing in it.
func (o *OAuth) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return fmt.Errorf("line %d: oauth needs the keys issuer and public_url", node.Line)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key := pair[0]; key.Value {
		case "issuer", "public_url", "scope", "client_id", "ca":
		case "client_secret":
			return fmt.Errorf("line %d: a policy holds no secret; run: glados-agent secret set %s", key.Line, OAuthSecret)
		default:
			return fmt.Errorf("line %d: unknown key %q in oauth", key.Line, key.Value)
		}
	}
	type plain OAuth
	return node.Decode((*plain)(o))
}

// describe is the key's part of Policy.String.
func (o OAuth) describe() string {
	if o == (OAuth{}) {
		return ""
	}
	return fmt.Sprintf(" oauth.issuer=%s oauth.public_url=%s", o.Issuer, o.PublicURL)
}

// headerSafe matches printable ASCII that needs no escape in a quoted header value.
var headerSafe = regexp.MustCompile(`^[ !#-\[\]-~]*$`)

func (o OAuth) check() error {
	if o == (OAuth{}) {
		return nil
	}
	var faults []error
	add := func(key string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("oauth.%s: %w", key, err))
		}
	}
	add("issuer", checkAddress(o.Issuer))
	add("public_url", checkAddress(asHTTPSIfLocal(o.PublicURL)))
	if !headerSafe.MatchString(o.Scope) {
		add("scope", errors.New("give ASCII words, with spaces between them and no quotes"))
	}
	if _, err := trust.Transport([]byte(o.CA)); err != nil {
		add("ca", errors.New(`give the certificate itself, in PEM form ("-----BEGIN CERTIFICATE-----")`))
	}
	return errors.Join(faults...)
}

func checkAddress(address string) error {
	if !headerSafe.MatchString(address) || strings.Contains(address, " ") {
		return errors.New("the address must be ASCII, with no space or quote")
	}
	_, err := trust.BaseURL(address)
	return err
}

// asHTTPSIfLocal lets plain HTTP pass on loopback, where a client on this machine needs no proxy.
func asHTTPSIfLocal(address string) string {
	if u, err := url.Parse(address); err == nil {
		if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost") {
			return "https" + address[len("http"):]
		}
	}
	return address
}
