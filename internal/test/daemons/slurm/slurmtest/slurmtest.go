// Package slurmtest runs a real two-node Slurm on loopback, as plain processes of the calling user.
// It has no control groups and no accounting.
package slurmtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"glados-agent/internal/test/testkit"
)

const isolatedVar = "GLADOS_AGENT_TEST_ISOLATED"

// OwnMungeVar is set if /run/munge is an empty folder of this process's own.
const OwnMungeVar = "GLADOS_AGENT_TEST_OWN_MUNGE"

// Isolated reports whether this process was started by Isolate.
func Isolated() bool { return os.Getenv(isolatedVar) != "" }

// Isolate prepares a run of this test binary with a network and processes of its own, which all end with it.
// The error says why this machine cannot run a cluster.
func Isolate(args ...string) (*exec.Cmd, error) {
	path := os.Getenv("PATH") + ":/usr/sbin:/sbin"
	isolate := func(args ...string) *exec.Cmd {
		// With only 127.0.0.1, Slurm resolves no address at all. The shell stays, to reap the daemons' orphans.
		// Its daemons bind to the address of the host's name, which must therefore be loopback's.
		// Where it can, it gives the tests a /run/munge of their own.
		const script = `mount -n -t tmpfs tmpfs /run 2>/dev/null && mkdir /run/munge && export ` + OwnMungeVar + `=1
			hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo && setpriv --ambient-caps=-all "$@"; exit`
		options := []string{"--net", "--uts", "--pid", "--mount-proc", "--kill-child"}
		if os.Getuid() != 0 {
			options = append(options, "--map-current-user", "--keep-caps")
		}
		cmd := exec.Command("unshare", append(append(options, "sh", "-c", script, "sh"), args...)...)
		cmd.Env = append(os.Environ(), isolatedVar+"=1", "PATH="+path)
		return cmd
	}
	const find = `for p in munged slurmctld slurmd sbatch; do command -v $p >/dev/null || { echo "no $p"; exit 1; }; done`
	if out, err := isolate("sh", "-c", find).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("no Slurm in a private network (it needs slurm-wlm, munge, iproute2 and namespaces): %w: %s", err, strings.TrimSpace(string(out)))
	}
	self, err := os.Executable()
	return isolate(append([]string{self}, args...)...), err
}

// Cluster has the partition main, of two nodes with two CPUs each, which grants an hour at most.
type Cluster struct {
	Dir     string // all of Slurm's own files
	Scratch string // the jobs' TMPDIR

	tb         testing.TB
	controller *exec.Cmd
}

const config = `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}0
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={dir}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/%n
SlurmctldPidFile={dir}/controller.pid
SlurmdPidFile={dir}/%n.pid
SlurmctldLogFile={dir}/controller.log
SlurmdLogFile={dir}/%n.log
TaskProlog={dir}/prolog
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}1 CPUs=2 RealMemory=2000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}2 CPUs=2 RealMemory=2000
PartitionName=main Nodes=n1,n2 Default=YES MaxTime=60
`

var clusters atomic.Int32

// Start starts a cluster that lasts as long as the test, with more lines in its configuration. The process must be Isolated.
func Start(tb testing.TB, more ...string) *Cluster {
	tb.Helper()
	if !Isolated() {
		tb.Fatal("a cluster runs only in a private network")
	}
	dir, err := os.MkdirTemp("", "slurm") // short enough for a socket
	c := &Cluster{Dir: dir, Scratch: tb.TempDir(), tb: tb}
	c.must(err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	me, err := user.Current()
	c.must(err)
	fill := strings.NewReplacer("{user}", me.Username, "{dir}", dir, "{port}", fmt.Sprint(2000+clusters.Add(1)))
	c.must(errors.Join(
		os.WriteFile(c.path("slurm.conf"), []byte(fill.Replace(config)+strings.Join(more, "\n")+"\n"), 0o600),
		os.WriteFile(c.path("munge.key"), []byte(rand.Text()+rand.Text()), 0o600),
		os.WriteFile(c.path("prolog"), []byte("#!/bin/sh\necho 'export TMPDIR="+c.Scratch+"'\n"), 0o700),
		os.Mkdir(c.path("state"), 0o700), os.Mkdir(c.path("n1"), 0o700), os.Mkdir(c.path("n2"), 0o700),
	))
	c.daemon("munged", "--foreground", "--force", "--key-file="+c.path("munge.key"), "--socket="+c.MungeSocket(),
		"--pid-file="+c.path("munge.pid"), "--seed-file="+c.path("munge.seed"))
	testkit.Eventually(tb, "munged", func() bool { _, err := os.Stat(c.MungeSocket()); return err == nil })
	c.must(os.Chmod(c.MungeSocket()+".lock", 0o600)) // so that tests can search every file
	c.controller = c.daemon("slurmctld", "-D")
	c.daemon("slurmd", "-D", "-N", "n1")
	c.daemon("slurmd", "-D", "-N", "n2")
	testkit.Eventually(tb, "both nodes", func() bool {
		idle, _ := c.Command("sinfo", "--noheader", "--states=idle", "--format=%D").Output()
		return string(idle) == "2\n"
	})
	tb.Cleanup(func() {
		c.Resume()
		_ = c.Command("scancel", "--partition=main").Run() // whatever is left ends with the namespace
		c.AwaitNoJobs()
	})
	return c
}

func (c *Cluster) must(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatal(err)
	}
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// MungeSocket is where Slurm's commands get their credentials.
func (c *Cluster) MungeSocket() string { return c.path("munge.sock") }

// Env is the variable that leads Slurm's commands to this cluster.
func (c *Cluster) Env() string { return "SLURM_CONF=" + c.path("slurm.conf") }

// Command prepares one of Slurm's commands.
func (c *Cluster) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), c.Env())
	return cmd
}

// Run runs one of Slurm's commands, and returns the words that it prints.
func (c *Cluster) Run(name string, args ...string) []string {
	c.tb.Helper()
	out, err := c.Command(name, args...).CombinedOutput()
	if err != nil {
		c.tb.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return strings.Fields(string(out))
}

// Jobs lists the ids of the jobs in those states, such as "running" or "all".
func (c *Cluster) Jobs(states string) []string {
	return c.Run("squeue", "--noheader", "--states="+states, "--format=%i", "--sort=i")
}

// AwaitNoJobs waits until every job has ended.
func (c *Cluster) AwaitNoJobs() {
	c.tb.Helper()
	Eventually(c.tb, "every job to end", func() bool {
		left, err := c.Command("squeue", "--noheader").Output()
		return err == nil && len(left) == 0
	})
}

// Pause freezes the controller.
func (c *Cluster) Pause() { c.must(c.controller.Process.Signal(syscall.SIGSTOP)) }

// Resume undoes Pause.
func (c *Cluster) Resume() { c.must(c.controller.Process.Signal(syscall.SIGCONT)) }

func (c *Cluster) daemon(name string, args ...string) *exec.Cmd {
	cmd := c.Command(name, args...)
	cmd.Dir = c.Dir
	c.must(cmd.Start())
	c.tb.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

// Eventually is testkit.Eventually for a condition that starts a process, and may take two calls of squeue by the broker to come about.
func Eventually(tb testing.TB, what string, cond func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(2 * testkit.Patience); !cond(); time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited in vain for %s", what)
		}
	}
}
