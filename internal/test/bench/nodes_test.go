package bench

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/test/sshtest"
)

// BenchmarkNode times a read from the agent's host to a node and back, through a real sshd on loopback.
func BenchmarkNode(b *testing.B) {
	node, laptop := newFixture(b), newFixture(b)
	sshd := sshtest.Start(b, node.Home)
	console := node.Console(node.unlimited("--stage", addNums)...)
	laptop.serve()
	add := laptop.Command("node", "add", "lab", sshtest.Host)
	add.Env = sshd.Env()
	code := regexp.MustCompile(`Code +(\S+)`).FindStringSubmatch(run(b, add))[1]
	console.WaitFor("pair with")
	console.Press("r")
	console.WaitFor("Type the code")
	console.Type(code + "\r")
	console.WaitFor("paired @")
	console.HangUp() // so that drawing is not measured
	console.Wait()

	forwarded := warmUp(laptop.agent().caller(sweeps.ListBundles, `{"node":"lab"}`))
	medians := interleave(15, forwarded, warmUp(echoOverSSH(b, sshd)))
	reportLimit("Forwarded list_bundles, over the link's "+took(medians[1]).text, took(medians[0]-medians[1]), took(time.Millisecond))
	compare("Forwarded list_bundles", 11, forwarded, timed(func() { run(b, exec.Command(sshd.SSH, sshtest.Host, "true")) }), "ssh for each call", atMost(0.05))
}

// echoOverSSH returns a round trip of the link alone: one line through ssh to cat.
func echoOverSSH(b *testing.B, sshd *sshtest.Server) func() {
	cmd := exec.Command(sshd.SSH, sshtest.Host, "cat")
	in, err := cmd.StdinPipe()
	must(b, err)
	out, err := cmd.StdoutPipe()
	must(b, err)
	start(b, cmd)
	lines := bufio.NewReader(out)
	return func() {
		_, err := io.WriteString(in, "ping\n")
		must(b, err)
		_, err = lines.ReadSlice('\n')
		must(b, err)
	}
}
