package e2e

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"glados-agent/internal/test/githubtest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// startProxy tunnels to these URLs alone, for the user ada with that password. It notes where it has connected.
func startProxy(t *testing.T, password string, allowed ...string) (proxy *httptest.Server, reached *sync.Map) {
	reached = &sync.Map{}
	proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:"+password)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		for _, url := range allowed {
			if r.Method != http.MethodConnect || url != "https://"+r.Host {
				continue
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(url, "https://"))
			if err != nil {
				break
			}
			reached.Store(url, true)
			client, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			_, _ = io.Copy(client, server)
			_ = client.Close()
			return
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return proxy, reached
}

func TestLoginThroughAProxy(t *testing.T) {
	t.Parallel()
	h, stock, github := testkit.NewHome(t), stocktest.Start(t), githubtest.Start(t)
	stock.Identify(github.Login)
	password := testkit.NewNeedle("proxy")
	proxy, reached := startProxy(t, string(password), stock.URL, github.URL)
	signedIn := strings.Replace(proxy.URL, "//", "//ada:"+string(password)+"@", 1)
	gone := httptest.NewTLSServer(nil)
	gone.Close()
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(stock.CA)+string(github.CA))
	login := func(ok bool, server string, args ...string) string {
		said := run(t, h.Command(append([]string{"login", server, "--github-url", github.URL}, args...)...), ok)
		if password.In([]byte(said)) {
			t.Errorf("the proxy's password is in: %s", said)
		}
		return said
	}
	contains(t, login(false, gone.URL), "connection refused", "--proxy URL")
	contains(t, login(false, stock.URL, "--proxy", "ada:"+string(password)+"@proxy"), "http://HOST:PORT")
	contains(t, login(false, stock.URL, "--proxy", gone.URL), "the proxy cannot be reached")
	contains(t, login(false, stock.URL, "--proxy", proxy.URL), "wants a user name and password")
	contains(t, login(false, gone.URL, "--proxy", signedIn), "the proxy refused")
	contains(t, login(false, stock.URL, "--proxy", signedIn), "unknown authority")
	contains(t, login(true, stock.URL, "--proxy", signedIn, "--ca", ca), "as alice")
	if _, ok := reached.Load(github.URL); !ok {
		t.Error("GitHub was not reached through the proxy")
	}
	if paths := testkit.Search(t, string(h.Dir), password); paths != nil {
		t.Errorf("the proxy's password is in %s", paths)
	}
	reached.Clear()
	said, _ := h.Command("doctor").CombinedOutput() // it may find other faults on this machine
	contains(t, string(said), "as alice")
	if _, ok := reached.Load(stock.URL); !ok {
		t.Error("the stored login did not use its proxy")
	}
}
