//go:build daemons && linux

package services

import (
	"os"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

const (
	systemd  = "/usr/lib/systemd/systemd"
	journald = "/usr/lib/systemd/systemd-journald"
)

func startSystemd(t *testing.T, units map[string]string) {
	dir := t.TempDir()
	for name, text := range units {
		write(t, dir+"/"+name, "[Unit]\nDefaultDependencies=no\n"+text)
	}
	write(t, dir+"/default.target", "[Unit]\n")
	t.Setenv("SYSTEMD_UNIT_PATH", dir)
	t.Setenv("SYSTEMD_GENERATOR_PATH", t.TempDir())
	// The journal tells a user's units by their place among the cgroups.
	const group = "/sys/fs/cgroup/user.slice/user-0.slice/user@0.service"
	for _, folder := range []string{"/run/systemd/system", group} {
		must(t, os.MkdirAll(folder, 0o700))
	}
	write(t, "/etc/systemd/journald.conf", "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\n")
	daemon(t, "/run/systemd/journal/stdout", journald)
	daemon(t, "/run/user/0/systemd/private", "sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$1" --user`, group, systemd)
}

func TestUnits(t *testing.T) {
	if !inside(t, systemd, journald, "systemctl", "/usr/bin/journalctl") {
		return
	}
	marks := t.TempDir()
	startSystemd(t, map[string]string{
		"tracker.service": "[Service]\nEnvironment=KEY=" + environment + "\nExecStart=/bin/sh -c 'echo serving; exec sleep 600' " + environment + "\nExecReload=/bin/true\n",
		"broken.service":  "[Service]\nType=oneshot\nExecStart=/bin/false\n",
		"slow.service":    "[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo run >>" + marks + "/slow; exec sleep 600'\n",
	})
	pid := func() string {
		return run(t, "systemctl", "--user", "show", "--value", "-p", "MainPID", "tracker.service")
	}
	l := newLab(t, `
  a-tracker: {unit: tracker.service, actions: [start, stop, restart, reload]}
  broken:    {unit: broken.service, actions: [start]}
  missing:   {unit: missing.service, actions: [start]}
  slow:      {unit: slow.service, actions: [start]}
  twin:      {unit: slow.service, actions: [stop]}`)

	l.inspect("a-tracker", "status", "Manager: user", "ActiveState: inactive")
	l.finish(l.approve("a-tracker", "start"), "COMPLETED", "start tracker.service: done", "ActiveState: active")
	testkit.Eventually(t, "the journal", func() bool { return strings.Contains(run(t, "journalctl", "--no-pager"), ": serving") })
	l.inspect("a-tracker", "logs", ": serving")
	first := pid()
	l.grant()
	l.finish(l.start("a-tracker", "reload"), "COMPLETED", "MainPID: "+first, "[done]")
	if l.finish(l.start("a-tracker", "restart"), "COMPLETED", "[done]"); pid() == first || pid() == "0" {
		t.Errorf("after a restart the process is %s, and was %s", pid(), first)
	}
	l.finish(l.start("a-tracker", "stop"), "COMPLETED", "ActiveState: inactive")

	l.refused("invalid_argument", "broken", "stop")
	l.finish(l.approve("broken", "start"), "COMPLETED", "ExecMainStatus: 1", "[failed")
	l.finish(l.approve("missing", "start"), "COMPLETED", "no unit missing.service")

	slow := l.approve("slow", "start")
	runs := func() string { text, _ := os.ReadFile(marks + "/slow"); return string(text) }
	testkit.Eventually(t, "the slow start", func() bool { return runs() != "" })
	l.refused("not_available", "twin", "stop")
	l.KillBroker()
	run(t, "systemctl", "--user", "stop", "slow.service") // so that a second start would show
	l.console, l.agent = l.Console(), l.Agent("claude")
	if l.finish(slow, "UNKNOWN", "ActiveState: ", "the outcome is unknown"); runs() != "run\n" {
		t.Errorf("after the crash its runs are %q", runs())
	}
	l.refused("approval_required", "a-tracker", "start") // no grant outlasts the broker
}
