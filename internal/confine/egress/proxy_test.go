package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// start serves a proxy that can reach only the given listener. To it, two names resolve, both to the loopback.
func start(t *testing.T, reachable net.Listener, site *url.URL) *url.URL {
	p := New(nil)
	p.site = http.ProxyURL(site)
	p.check = func(to netip.AddrPort) error {
		if to.String() != reachable.Addr().String() {
			return refusal("not on the list")
		}
		return nil
	}
	p.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		loopback := netip.MustParseAddr("127.0.0.1")
		if addrs := map[string][]netip.Addr{"listed.test": {loopback}, "mixed.test": {loopback, loopback.Next()}}[host]; addrs != nil {
			return addrs, nil
		}
		return nil, errors.New("no such host")
	}
	l := listen(t)
	go p.Serve(l)
	return &url.URL{Scheme: "http", Host: l.Addr().String()}
}

func get(t *testing.T, proxy *url.URL, address string) string {
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}
	answer, err := client.Get(address)
	check(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	check(t, err)
	return fmt.Sprint(answer.StatusCode, " ", string(body))
}

func talk(t *testing.T, proxy *url.URL, address, text string) string {
	conn, err := Tunnel(t.Context(), proxy, address)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	check(t, errors.Join(err, CloseWrite(conn)))
	answer, err := io.ReadAll(conn)
	check(t, err)
	return string(answer)
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.200q, want %.200q", got, want)
	}
}

func TestATunnelCarriesBothWaysToTheEnd(t *testing.T) {
	server := listen(t)
	go func() {
		conn, _ := server.Accept()
		defer conn.Close()
		_, _ = io.WriteString(conn, "hello ") // it speaks first, as an SSH server does
		heard, _ := io.ReadAll(conn)
		_, _ = conn.Write(heard)
	}()
	long := strings.Repeat("x", 1<<20)
	expect(t, talk(t, start(t, server, nil), server.Addr().String(), long), "hello "+long)
}

func TestPlainRequestsPassAndRedirectsAreLeftToTheClient(t *testing.T) {
	unlisted := listen(t).Addr().String()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "http://"+unlisted, http.StatusFound)
		}
		fmt.Fprint(w, r.RequestURI)
	}))
	defer server.Close()
	proxy := start(t, server.Listener, nil)
	expect(t, get(t, proxy, server.URL+"/a%2Fb?x=1;y"), "200 /a%2Fb?x=1;y")
	expect(t, get(t, proxy, server.URL+"/moved"), "403 glados-agent confine: not on the list")
	expect(t, talk(t, proxy, unlisted, ""), "403: glados-agent confine: not on the list")
	expect(t, get(t, nil, proxy.String()), "403 glados-agent confine: this is a proxy")
	server.Close()
	expect(t, get(t, proxy, server.URL), "502")
}

func TestTheSitesProxyGetsOnlyWhatPassesTheCheck(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if password := r.Header.Get("Proxy-Authorization"); password != "Basic YWRhOnB3" {
			http.Error(w, "wrong: "+password, http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			fmt.Fprint(w, "site got ", r.RequestURI)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nsite got ", r.RequestURI)
			_ = conn.Close()
		}
	}))
	defer site.Close()
	listed := listen(t)
	_, port, _ := net.SplitHostPort(listed.Addr().String())
	via := func(scheme, password string) *url.URL {
		return start(t, listed, &url.URL{Scheme: scheme, Host: site.Listener.Addr().String(), User: url.UserPassword("ada", password)})
	}
	proxy := via("http", "pw")
	for host, want := range map[string]string{
		"listed.test": "site got", "unknown.test": "site got", "mixed.test": "not on the list", "name.0x1": "neither an address",
	} {
		expect(t, talk(t, proxy, host+":"+port, ""), want)
		expect(t, get(t, proxy, "http://"+host+":"+port), want)
	}
	expect(t, talk(t, via("socks5", "pw"), "unknown.test:443", ""), "must be http or https")
	trace, err := http.NewRequest(http.MethodTrace, "http://unknown.test", nil)
	check(t, err)
	answer, err := (&http.Transport{Proxy: http.ProxyURL(proxy)}).RoundTrip(trace)
	check(t, err)
	defer answer.Body.Close()
	expect(t, answer.Status, "403")
	wrong := via("http", "other")
	for _, got := range []string{talk(t, wrong, "unknown.test:443", ""), get(t, wrong, "http://unknown.test")} {
		if expect(t, got, "407"); strings.Contains(got, "Basic") {
			t.Errorf("the operator's password came back: %s", got)
		}
	}
}
