package nodes_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/facade"
	"glados-agent/facade/gateway"
	"glados-agent/facade/nodes"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// fakeSSH runs the command here. A destination other than "here" names a script that stands for ssh.
const fakeSSH = `#!/bin/sh
while [ "$1" != -- ]; do shift; done
[ "$2" = here ] && exec sh -c "$3"
exec "$(dirname "$0")/$2" "$3"
`

var bin string

func TestMain(m *testing.M) {
	sandbox.Main()
	if help := nodes.Helper(); help != nil {
		if help() != nil {
			os.Exit(1)
		}
		return
	}
	var err error
	if bin, err = os.MkdirTemp("", "ssh"); err != nil || os.WriteFile(filepath.Join(bin, "ssh"), []byte(fakeSSH), 0o700) != nil {
		panic("cannot write the stand-in for ssh")
	}
	defer os.RemoveAll(bin)
	_ = os.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	m.Run()
}

// script returns a destination whose ssh is a shell script. That gets the command as $1.
func script(t *testing.T, text string) string {
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	name := strings.ReplaceAll(t.Name(), "/", ".")
	if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+text+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return name
}

// operator answers every prompt alike.
type operator struct {
	testkit.Output
	answer string
}

func (o *operator) Tell(text string) { fmt.Fprintln(o, "told:", text) }

func (o *operator) Ask(_ context.Context, prompt string, hidden bool) (string, error) {
	fmt.Fprintln(o, "asked:", prompt, hidden)
	return o.answer, nil
}

// pair is two brokers in this process, joined by the binary's own bridge.
type pair struct {
	laptop, node *rig.Rig
	socket       io.Closer
	lab          nodes.Node
}

func newPair(t *testing.T) *pair {
	t.Parallel()
	p := &pair{node: rig.New(t), laptop: rig.New(t)}
	p.lab = nodes.Node{Name: "lab", Destination: "here", As: "laptop", Program: testkit.Binary(t), Home: string(p.node.Dir)}
	p.serve(p.node.Gate.Calls)
	t.Cleanup(func() { _ = p.socket.Close() })
	return p
}

func (p *pair) serve(c gateway.Caller) {
	if p.socket != nil {
		p.node.Must(p.socket.Close())
	}
	var err error
	p.socket, err = gateway.ServeSocket(p.node.Dir.Socket(), c)
	p.node.Must(err)
}

func (p *pair) add() nodes.Status {
	s, err := p.laptop.Nodes.Add(p.laptop.Context(), p.lab, os.Environ(), &operator{})
	p.laptop.Must(err)
	return s
}

func (p *pair) confirm(code string) error {
	c, err := p.node.Gate.Queue.Open(p.node.Item(facade.PairingItem).ID)
	p.node.Must(err)
	defer c.Close()
	return c.Confirm(code, facade.Attention{})
}

func paired(t *testing.T) *pair {
	p := newPair(t)
	p.node.Must(p.confirm(p.add().Code))
	return p
}

func (p *pair) await(state nodes.State) {
	p.laptop.Helper()
	testkit.Eventually(p.laptop, "the node to be "+string(state), func() bool { return p.laptop.Nodes.List()[0].State == state })
}

func approve(r *rig.Rig) { r.Confirm(r.Gate.Queue.Open(r.Item(facade.ApprovalItem).ID)) }
