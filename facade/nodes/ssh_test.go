package nodes_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/facade/nodes"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestOutsideTextIsNeitherOptionNorShell(t *testing.T) {
	for _, destination := range []string{"host", "me@host.example.edu", "me@corp.edu@host", "ssh://me@host:2222", "ssh://[::1]:22", "::1", "gpu_1"} {
		if err := (nodes.Node{Name: "lab", Destination: destination, As: "laptop", Home: "~/my hôme/.ga"}).Check(); err != nil {
			t.Errorf("%s: %v", destination, err)
		}
	}
	for _, text := range []string{"-oProxyCommand=x", "me@-oX", "ssh://-oX", "a b", "a\n", "/a;b", "/$(a)", "/a'b", "/a`b`", "/a\x1b", "/a~b", `/a"b`, `/a\`, "a!", "@"} {
		for _, n := range []nodes.Node{
			{Name: "lab", Destination: text, As: "laptop"}, {Name: "lab", Destination: "host", As: text},
			{Name: "lab", Destination: "host", As: "laptop", Program: text}, {Name: "lab", Destination: "host", As: "laptop", Home: text},
			{Name: text + "/", Destination: "host", As: "laptop"},
		} {
			if n.Check() == nil {
				t.Errorf("%+v is accepted", n)
			}
		}
	}
}

func TestAFailedSignInSaysWhyAndStoresNothing(t *testing.T) {
	for name, c := range map[string]struct{ ssh, want string }{
		"missing":     {"exit 127", "not installed on lab; install"},
		"older":       {`echo 'error: unknown command "node"' >&2; exit 1`, "too old to be a node; install"},
		"newer":       {"echo glados-agent link 2; cat", "another version of the link; install"},
		"endless":     {"yes", "did not greet"},
		"unreachable": {"echo 'ssh: connect to host x: No route' >&2; exit 255", "ssh: connect to host x: No route"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			_, err := r.Nodes.Add(t.Context(), nodes.Node{Name: "lab", Destination: script(t, c.ssh), As: "laptop"}, os.Environ(), &operator{})
			if err == nil || !strings.Contains(err.Error(), c.want) || r.Nodes.List() != nil {
				t.Errorf("%v; the nodes are %v", err, r.Nodes.List())
			}
		})
	}
}

func TestAPromptGoesOnlyToAnOperatorWhoIsSigningIn(t *testing.T) {
	p := newPair(t)
	tries := filepath.Join(t.TempDir(), "tries")
	p.lab.Destination = script(t, `echo Use your token >&2
answer=$("$SSH_ASKPASS" "Code: "); echo "try $answer" >> `+tries+`
exec sh -c "$1"`)
	o := &operator{answer: "123456"}
	_, err := p.laptop.Nodes.Add(t.Context(), p.lab, os.Environ(), o)
	if p.laptop.Must(err); o.String() != "told: Use your token\nasked: Code: true\n" {
		t.Errorf("the operator saw:\n%s", o)
	}
	p.laptop.Restart()
	p.await(nodes.NeedsSignIn)
	p.laptop.Agent("claude").Refused(tools.LoginRequired, tools.GetAccess, onLab)
	if text, _ := os.ReadFile(tries); string(text) != "try 123456\n" {
		t.Errorf("ssh tried:\n%s", text)
	}
}

func TestAPathOnTheNodeMayHaveSpaces(t *testing.T) {
	p := newPair(t)
	user := t.TempDir()
	p.node.Must(errors.Join(os.Symlink(p.lab.Program, user+"/the program"), os.Symlink(p.lab.Home, user+"/my hôme")))
	p.lab.Destination, p.lab.Program, p.lab.Home = script(t, `HOME=`+user+` exec sh -c "$1"`), user+"/the program", "~/my hôme"
	if s := p.add(); s.State != nodes.Unpaired {
		t.Errorf("the node is %s: %s", s.State, s.Detail)
	}
}

func TestAJumpHostsSSHGetsTheOptionsToo(t *testing.T) {
	p := newPair(t)
	dir := testkit.Project(t, nil)
	p.node.Must(os.Symlink("/bin/echo", dir+"/ssh"))
	// As ssh starts a jump host's client, and then a command that is not ssh.
	p.lab.Destination = script(t, `"$SHELL" -c "exec `+dir+`/ssh -W '[lab]:22' jump" >&2; "$SHELL" -c "exec echo ssh -W" >&2; exit 255`)
	_, err := p.laptop.Nodes.Add(t.Context(), p.lab, append(os.Environ(), "SHELL=sh"), &operator{})
	if err == nil || !regexp.MustCompile(`-o ControlPath=none .*\d -W \[lab\]:22 jump ssh -W$`).MatchString(err.Error()) {
		t.Error(err)
	}
}
