package servertest

import (
	"context"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"glados-agent/internal/glados"
	"glados-agent/internal/server/introspect"
	"glados-agent/internal/server/replica"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// Replica is a running server.
type Replica struct {
	URL    string
	Stderr *testkit.Output
	// Stop shuts it down as SIGTERM does, and waits.
	Stop func()
	// Process is nil for a replica in the test's own process.
	Process *os.Process

	deployment *Deployment
}

// Start runs a replica in this process until the test ends.
func (d *Deployment) Start() *Replica {
	r := &Replica{Stderr: &testkit.Output{}, deployment: d}
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan net.Addr, 1), make(chan error, 1)
	go func() {
		ended <- replica.Run(ctx, replica.Config{
			Listen: "127.0.0.1:0", CertFile: d.CAFile, KeyFile: d.KeyFile, MongoURI: keys.NewSecret(d.MongoURI), Backend: d.Backend.URL,
			Tokens: introspect.Config{URL: d.Issuer.URL, CA: d.CA}, Roles: replica.DefaultRoles, Logger: slog.New(slog.NewTextHandler(r.Stderr, nil)),
		}, func(addr net.Addr) { ready <- addr })
	}()
	select {
	case addr := <-ready:
		r.URL = "https://" + addr.String()
	case err := <-ended:
		d.tb.Fatal(err)
	}
	r.Stop = sync.OnceFunc(func() {
		cancel()
		must(d.tb, <-ended)
	})
	d.tb.Cleanup(r.Stop)
	return r
}

// Command prepares the built binary's "server" with these arguments and the server's database login.
func (d *Deployment) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Binary(d.tb), append([]string{"server"}, args...)...)
	cmd.Env = []string{"GLADOS_MONGO_URI=" + d.MongoURI, "TZ=UTC"}
	return cmd
}

// ServeCommand is Command with the arguments for serving this deployment, and then these.
func (d *Deployment) ServeCommand(args ...string) *exec.Cmd {
	return d.Command(append([]string{"--listen", "127.0.0.1:0", "--tls-cert", d.CAFile, "--tls-key", d.KeyFile,
		"--backend", d.Backend.URL, "--introspection-ca", d.CAFile}, args...)...)
}

// StartBinary runs a replica as the built binary, which checks tokens as it would at GitHub.
func (d *Deployment) StartBinary(args ...string) *Replica {
	r := &Replica{Stderr: &testkit.Output{}, deployment: d}
	cmd := d.ServeCommand(append(args, "--github-api", d.Issuer.GitHubAPI)...)
	cmd.Env = append(cmd.Env, "GLADOS_CLIENT_ID="+ClientID, "GLADOS_CLIENT_SECRET="+ClientSecret)
	cmd.Stderr = r.Stderr
	must(d.tb, cmd.Start())
	r.Process = cmd.Process
	r.Stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // the test may have killed it
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			d.tb.Errorf("the server failed:\n%s", r.Stderr)
		}
	})
	d.tb.Cleanup(r.Stop)
	testkit.Eventually(d.tb, "the server to be ready", func() bool {
		r.URL = readyLine.FindString(r.Stderr.String())
		return r.URL != ""
	})
	r.URL = strings.TrimSpace(strings.TrimPrefix(r.URL, "msg=ready url="))
	return r
}

var readyLine = regexp.MustCompile(`msg=ready url=\S+\n`)

// Client returns a client of the replica that sends the token.
func (r *Replica) Client(token string) *glados.Client {
	client, err := glados.New(glados.Config{URL: r.URL, CA: r.deployment.CA,
		Token: func(context.Context) (keys.Secret, error) { return keys.NewSecret(token), nil }})
	must(r.deployment.tb, err)
	return client
}
