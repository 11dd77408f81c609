package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/issuertest"
	"glados-agent/internal/test/testkit"
)

func TestAWebClientIsAdmittedAndRevokedInTheConsole(t *testing.T) {
	t.Parallel()
	h, issuer, rules := testkit.NewHome(t), issuertest.Start(t), filepath.Join(t.TempDir(), "policy.yml")
	must(t, os.WriteFile(rules, fmt.Appendf(nil, "oauth: {issuer: %q, public_url: %q, ca: %q}", issuer.URL, issuertest.PublicURL, issuer.Policy.CA), 0o600))
	url := h.Headless("--policy", rules).URL
	console := h.Console()
	const retitle = "\x1b]0;hostile\a"
	token := issuer.Sign(issuer.Claims("ada"+retitle, "chat\n"+retitle))
	call := func(want string) {
		t.Helper()
		r, err := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_access"}}`))
		must(t, err)
		r.Host = "lab.example.test"
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		reply, err := http.DefaultClient.Do(r)
		must(t, err)
		defer reply.Body.Close()
		if body, _ := io.ReadAll(reply.Body); !strings.Contains(string(body), want) {
			t.Fatalf("got %s, want %s", body, want)
		}
	}

	call("pairing_required")
	console.WaitFor("admit ada")
	console.Confirm()
	call(console.WaitMatch(`admitted (web-\w{6})`)[1])
	console.Press("4")
	console.WaitMatch(`Subject +ada`)
	console.Press("x")
	console.WaitFor("Revoke it?")
	console.Press("y")
	console.WaitFor("is revoked")
	call("revoked")
	if strings.Contains(string(console.Raw()), retitle) {
		t.Error("a claim's escape sequence reached the terminal")
	}
}
