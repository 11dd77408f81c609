package confine_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/internal/test/testkit"
)

func (f *fixture) needs(programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath("/usr/bin/" + program); err != nil {
			f.t.Skip(err)
		}
	}
}

// serve starts a web server on the loopback, and returns its port.
func (f *fixture) serve(text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
	f.t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://127.0.0.1:")
}

func TestTheSandboxHasANetworkOfItsOwn(t *testing.T) {
	for name, lacks := range map[string][]uint32{"this kernel": nil, "an old kernel": testkit.OldKernelLacks} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.installProbe()
			abstract, err := net.Listen("unix", "@"+f.root)
			check(t, err)
			defer abstract.Close()
			model, notebook := f.serve("a model"), f.serve("a notebook")
			testkit.FailCalls(t, unix.ENOSYS, lacks...)
			f.cannot("./probe dial @"+f.root+" || ./probe get 127.0.0.1:"+notebook, "--port", model)
			f.expect(f.shell("./probe get 127.0.0.1:"+model+"; ./probe proxied 127.0.0.1:"+model, "--port", model, "--port", model), 0, "a modela model")
		})
	}
}

func TestBadPortsAreRefused(t *testing.T) {
	f := newFixture(t)
	f.refused(f.confine("--port", "80"), "below 1024")
	f.refused(f.confine("--port", "70000"), "highest port")
}

func TestTheSitesProxyStaysOutside(t *testing.T) {
	f := newFixture(t)
	f.env = append(f.env, "HTTPS_PROXY=http://ada:secret@127.0.0.1:"+f.serve(""))
	out := f.expect(f.shell("env", "--env", "HTTPS_PROXY"), 0, "HTTPS_PROXY=http://127.0.0.1:", "NO_PROXY=localhost,127.0.0.1", "codex login --device-auth")
	if strings.Contains(out, "secret") {
		t.Error(out)
	}
	const trust = "cat /etc/ssl/certs/*.crt 2>&1 | cksum"
	f.expect(f.shell(trust), 0, f.expect(f.command("/bin/sh", "-c", trust), 0))
}

func TestSSHGoesThroughTheProxy(t *testing.T) {
	f := newFixture(t)
	f.needs("ssh")
	server, err := net.Listen("tcp", "127.0.0.2:0") // an address that the sandbox does not forward
	check(t, err)
	defer server.Close()
	go func() {
		if conn, err := server.Accept(); err == nil {
			_, _ = io.WriteString(conn, "SSH-2.0-TheTestsOwn\r\n")
			_, _ = conn.Read(make([]byte, 256))
			_ = conn.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(server.Addr().String())
	f.expect(f.shell("ssh -v -o BatchMode=yes -p "+port+" 127.0.0.2", "--port", port), 255, "remote software version TheTestsOwn")
}
