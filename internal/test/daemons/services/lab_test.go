//go:build daemons && linux

package services

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

const insideEnv = "GLADOS_AGENT_TEST_INSIDE"

// isolate runs in new mount, network and process namespaces. It hides the machine's own daemons, their
// config and their logs, and gives the rest a cgroup of its own. All that it starts ends with it.
const isolate = `set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
mkdir -p /run/etc/upper /run/etc/work /run/cgroup /run/user/0
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
rm -rf /etc/docker /etc/containerd /etc/systemd /etc/machine-id
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
mount -t cgroup2 cgroup2 /run/cgroup
group=$(mktemp -d /run/cgroup/glados-test-XXXXXX)
set +e
sh -ec 'echo $$ >"$0/cgroup.procs"; exec unshare --cgroup --mount sh -ec "$@"' "$group" '
	umount -l /run/cgroup
	umount -l /sys/fs/cgroup || true
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mkdir /sys/fs/cgroup/test
	echo $$ >/sys/fs/cgroup/test/cgroup.procs
	exec "$@"' sh "$@"
status=$?
echo 1 >"$group/cgroup.kill" && timeout 60 sh -c 'while grep -q "populated 1" "$0"; do sleep 0.1; done' "$group/cgroup.events"
find "$group" -depth -type d -exec rmdir {} +
exit $status`

// inside reports whether this is the copy of the test that is isolated. If not, it has run that copy.
func inside(t *testing.T, programs ...string) bool {
	if os.Getenv(insideEnv) != "" {
		return true
	}
	t.Parallel()
	for _, program := range append(programs, "unshare") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("no %s", program)
		}
	}
	isolated := func(command ...string) ([]byte, error) {
		cmd := exec.Command("unshare", append([]string{"--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", isolate, "sh"}, command...)...)
		cmd.Env = []string{insideEnv + "=1", testkit.BinaryEnv + "=" + testkit.Binary(t), "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "XDG_RUNTIME_DIR=/run/user/0"}
		return cmd.CombinedOutput()
	}
	if out, err := isolated("true"); err != nil || os.Getuid() != 0 {
		t.Skipf("this needs root, namespaces, an overlay and a cgroup2 mount: %v: %s", err, out)
	}
	if out, err := isolated(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m"); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	return false
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

// daemon starts a program, and waits for its socket.
func daemon(t *testing.T, socket string, command ...string) {
	t.Helper()
	cmd, out := exec.Command(command[0], command[1:]...), new(testkit.Output)
	cmd.Stdout, cmd.Stderr = out, out
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Process.Kill(); t.Failed() {
			t.Logf("%s said:\n%s", command[0], out)
		}
	})
	testkit.Eventually(t, socket, func() bool { _, err := os.Stat(socket); return err == nil })
}

// environment is in each unit's and container's, and must reach neither the agent nor the console.
const environment = "ENVIRONMENT-7f3a"

// lab is a console and an agent.
type lab struct {
	testkit.Home
	t       *testing.T
	console *testkit.Terminal
	agent   *testkit.Agent
}

func newLab(t *testing.T, resources string) *lab {
	l := &lab{Home: testkit.NewHome(t), t: t}
	l.console = l.Console("--policy", write(t, t.TempDir()+"/policy.yaml", "resources:\n"+resources))
	l.agent = l.Agent("claude")
	t.Cleanup(func() {
		if strings.Contains(l.agent.Transcript()+string(l.console.Raw()), environment) {
			t.Error("the environment has got out")
		}
	})
	return l
}

type job struct {
	ID         string `json:"job_id"`
	ArtifactID string `json:"artifact_id"`
	Status     string `json:"status"`
}

func arguments(resource, action string) string {
	return fmt.Sprintf(`{"resource_id":%q,"action":%q}`, resource, action)
}

func (l *lab) refused(code, resource, action string) {
	l.t.Helper()
	if text, _ := l.agent.Call("start_job", arguments(resource, action)); !strings.HasPrefix(text, code) {
		l.t.Fatalf("%s %s: got %s, want %s", action, resource, text, code)
	}
}

// approve has the operator approve an action, and starts it.
func (l *lab) approve(resource, action string) job {
	l.t.Helper()
	l.refused("approval_required", resource, action)
	l.console.WaitFor("claude  " + action + " " + resource)
	l.console.Confirm()
	return l.start(resource, action)
}

func (l *lab) start(resource, action string) (j job) {
	l.t.Helper()
	l.agent.Must("start_job", arguments(resource, action), &j)
	return j
}

// finish wants the job to end with that status, and its output to have these parts, in order.
func (l *lab) finish(j job, status string, parts ...string) {
	l.t.Helper()
	for j.Status == "" || j.Status == "RUNNING" {
		l.agent.Must("get_job", fmt.Sprintf(`{"job_id":%q,"wait_seconds":30}`, j.ID), &j)
	}
	if j.Status != status {
		l.t.Fatalf("the job is %s, want %s", j.Status, status)
	}
	l.release(j.ArtifactID, "output of", parts...)
}

func (l *lab) inspect(resource, what string, parts ...string) {
	l.t.Helper()
	var page testkit.Page
	l.agent.Must("inspect_resource", fmt.Sprintf(`{"resource_id":%q,"what":%q}`, resource, what), &page)
	l.release(page.ArtifactID, what+" of "+resource, parts...)
}

func (l *lab) release(id, title string, parts ...string) {
	l.t.Helper()
	l.console.WaitFor("claude  " + title)
	l.console.Confirm()
	content := l.agent.Read(id).Content
	rest := content
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			l.t.Fatalf("the %s lacks %q:\n%s", title, part, content)
		}
	}
}

// grant has the operator give the policy's first resource for the form's usual time.
func (l *lab) grant() {
	l.t.Helper()
	l.console.Press("6")
	l.console.WaitFor("g grant")
	l.console.Press("g")
	l.console.WaitFor("┃ To the agent")
	l.console.Press("enter")
	l.console.WaitFor("┃ For")
	l.console.Press("enter")
	l.console.Type(l.console.Token() + "\r")
	l.console.WaitFor("✓ granted to claude")
	l.console.Press("1")
}
