//go:build daemons

package ssh

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/sshtest"
	"glados-agent/internal/test/testkit"
)

// lab is a laptop and a node, with a network between them that can be cut.
type lab struct {
	*testing.T
	laptop, node testkit.Home
	sshd         *sshtest.Server
	network      *network
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{T: t, node: testkit.NewHome(t)}
	l.sshd = sshtest.Start(t, l.node)
	l.network, l.laptop = newNetwork(t, l.sshd.Addr), testkit.NewHome(t)
	l.sshd.Configure(l.network.Addr().String(), "")
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// command runs on the laptop.
func (l *lab) command(args ...string) *exec.Cmd {
	cmd := l.laptop.Command(args...)
	cmd.Env = l.sshd.Env()
	return cmd
}

func (l *lab) run(succeeds bool, args ...string) string {
	l.Helper()
	out, err := l.command(args...).CombinedOutput()
	if (err == nil) != succeeds {
		l.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (l *lab) console() *testkit.Terminal {
	console := testkit.StartTerminal(l.T, l.command("--listen", "127.0.0.1:0"), 80, 24)
	console.WaitFor("Audit stream")
	return console
}

var (
	addLab = []string{"node", "add", "lab", sshtest.Host, "--as", "laptop"}
	code   = regexp.MustCompile(`\w{4}-\w{4}-\w{4}`)
)

// pair opens the node's console with a bundle staged, adds the node, and types the code there.
func (l *lab) pair(args ...string) (nodeConsole *testkit.Terminal) {
	l.Helper()
	l.laptop.Headless()
	nodeConsole = l.node.Console(append(args, "--stage", rig.Source(l.T, rig.Manifest, rig.Program))...)
	typeCode(nodeConsole, code.FindString(l.run(true, addLab...)))
	l.awaitState("connected")
	return nodeConsole
}

func typeCode(console *testkit.Terminal, code string) {
	console.WaitMatch(`pairing +@laptop`)
	console.Press("r")
	console.WaitFor("Type the code")
	console.Type(code + "\r")
	console.WaitFor("paired @laptop")
}

func (l *lab) awaitState(state string) {
	l.Helper()
	testkit.Eventually(l.T, "the node to be "+state, func() bool { return strings.Contains(l.run(true, "node", "list"), "  "+state) })
}

// agent adds node to every call.
type agent struct {
	*testkit.Agent
	t *testing.T
}

func (l *lab) agent() agent { return agent{l.laptop.Agent("claude"), l.T} }

func onLab(members string) string { return "{" + strings.TrimPrefix(members+`,"node":"lab"}`, ",") }

func (a agent) call(tool, members string) (r rig.Reply) {
	a.t.Helper()
	a.Must(tool, onLab(members), &r)
	return r
}

func (a agent) refused(code, tool, members string) {
	a.t.Helper()
	if text, isError := a.Call(tool, onLab(members)); !isError || !strings.HasPrefix(text, code+": ") {
		a.t.Fatalf("%s: got %s, want %s", tool, text, code)
	}
}

func (a agent) awaitLink() {
	testkit.Eventually(a.t, "the link", func() bool { _, isError := a.Call("get_access", onLab("")); return !isError })
}

func (a agent) bundle() string {
	text, _ := a.Call("list_bundles", onLab(""))
	return regexp.MustCompile(`"bundle_id":"\w+"`).FindString(text)
}

// submit returns the member that names the new experiment.
func (a agent) submit(name string) string {
	a.call("upload_bundle", a.bundle())
	return `"experiment_id":"` + a.call("submit_experiment", a.bundle()+`,"name":"`+name+`"`).ExperimentID + `"`
}

// records reads an audit log, less the records that do not match.
func (l *lab) records(h testkit.Home, match func(audit.Record) bool) (all []audit.Record) {
	text, err := os.ReadFile(filepath.Join(string(h.Dir), audit.FileName))
	l.must(err)
	for line := range strings.Lines(string(text)) {
		var r audit.Record
		if json.Unmarshal([]byte(line), &r) == nil && match(r) {
			all = append(all, r)
		}
	}
	return all
}

// network passes TCP connections on to sshd.
type network struct {
	net.Listener
	// down refuses new connections, and deaf loses what the node sends.
	down, deaf atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func newNetwork(t *testing.T, sshd string) *network {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n := &network{Listener: listener}
	t.Cleanup(func() { _ = listener.Close(); n.cut() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", sshd)
			if err != nil {
				_ = client.Close()
				continue
			}
			n.mu.Lock()
			n.conns = append(n.conns, client, server)
			n.mu.Unlock()
			go n.carry(server, client, new(atomic.Bool))
			go n.carry(client, server, &n.deaf)
		}
	}()
	return n
}

func (n *network) carry(to io.WriteCloser, from io.Reader, lose *atomic.Bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for size, err := from.Read(buffer); err == nil && !n.down.Load(); size, err = from.Read(buffer) {
		if !lose.Load() {
			_, _ = to.Write(buffer[:size])
		}
	}
}

// cut ends every connection so far.
func (n *network) cut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.conns {
		_ = conn.Close()
	}
	n.deaf.Store(false)
}

func (n *network) connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.conns) / 2
}
