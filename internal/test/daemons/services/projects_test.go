//go:build daemons && linux

package services

import (
	"os/exec"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

// startDocker returns the socket of a dockerd that has one image, box.
func startDocker(t *testing.T) string {
	const dir = "/run/lab"
	config := write(t, dir+"/containerd.toml", `version = 2
root = "/run/lab/containerd"
state = "/run/lab/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
grpc = {address = "/run/lab/containerd.sock"}
`)
	daemon(t, dir+"/containerd.sock", "containerd", "--log-level", "warn", "--config", config)
	t.Setenv("DOCKER_HOST", "unix://"+dir+"/docker.sock")
	daemon(t, dir+"/docker.sock", "dockerd", "--config-file", write(t, dir+"/daemon.json", "{}"), "--host", "unix://"+dir+"/docker.sock",
		"--containerd", dir+"/containerd.sock", "--data-root", dir+"/data", "--exec-root", dir+"/exec", "--pidfile", dir+"/pid",
		"--log-level", "warn", "--iptables=false", "--bridge=none", "--storage-driver", "vfs", "--exec-opt", "native.cgroupdriver=cgroupfs")
	run(t, "sh", "-ec", `mkdir -p "$0/bin"; cp "$(command -v busybox)" "$0/bin"; ln -s busybox "$0/bin/sh"; tar -C "$0" -c . | docker import - box`, dir+"/image")
	return dir + "/docker.sock"
}

func TestComposeProjects(t *testing.T) {
	if !inside(t, "dockerd", "containerd", "runc", "docker", "busybox") {
		return
	}
	socket := startDocker(t)
	create := func(project, service string, more ...string) {
		run(t, append(append([]string{
			"docker", "create", "--name", project + "-" + service, "--network", "none", "--env", "KEY=" + environment, "--stop-signal", "KILL",
			"--label", "com.docker.compose.project=" + project, "--label", "com.docker.compose.service=" + service,
		}, more...), "box", "/bin/sh", "-c", "echo out of "+service+"; echo err >&2; exec busybox sleep 600", environment)...)
	}
	create("lab", "db")
	create("lab", "app", "--tty", "--label", "com.docker.compose.depends_on=db:service_started:false")
	create("lab", "once", "--label", "com.docker.compose.oneoff=True")
	create("other", "db")
	running := func(want string) {
		t.Helper()
		if got := run(t, "sh", "-c", `echo $(docker ps --format '{{.Names}}' | sort)`); got != want {
			t.Fatalf("%q run, want %q", got, want)
		}
	}
	l := newLab(t, `
  database: {compose: lab, actions: [start, stop, restart]}
  missing:  {compose: none, actions: [start]}`)

	l.inspect("database", "status", "lab-db", "created", "lab-app", "created")
	l.finish(l.approve("database", "start"), "COMPLETED", "start lab-db: done", "start lab-app: done", "running", "[done]")
	running("lab-app lab-db")
	testkit.Eventually(t, "the logs", func() bool {
		return strings.Contains(run(t, "docker", "logs", "lab-db"), "err") && strings.Contains(run(t, "docker", "logs", "lab-app"), "err")
	})
	l.inspect("database", "logs", "lab-db", "out of db", "lab-app", "out of app", "err")
	started := func() string { return run(t, "docker", "inspect", "--format", "{{.State.StartedAt}}", "lab-db") }
	first := started()
	if l.finish(l.approve("database", "restart"), "COMPLETED", "[done]"); started() == first {
		t.Error("it was not restarted")
	}
	l.grant()
	l.finish(l.start("database", "start"), "COMPLETED", "[done]")
	l.finish(l.start("database", "stop"), "COMPLETED", "stop lab-app: done", "stop lab-db: done", "exited")
	running("")
	l.finish(l.approve("missing", "start"), "COMPLETED", "has no containers")

	l.console.Press("6")
	l.console.WaitFor("database to claude")
	l.console.Press("down")
	l.console.WaitFor("x revoke")
	l.console.Press("x")
	l.console.WaitFor("the grant has ended")
	l.refused("approval_required", "database", "start")

	confine := exec.Command(testkit.Binary(t), "--home", string(l.Dir), "confine", "--allow", socket, "--", "true")
	confine.Dir = t.TempDir()
	if out, err := confine.CombinedOutput(); err == nil || !strings.Contains(string(out), "controls your units or containers") && !strings.Contains(string(out), "bubblewrap") {
		t.Errorf("confine gives %v: %s", err, out)
	}
}
