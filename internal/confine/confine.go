// Package confine runs an agent's host in a bubblewrap sandbox that holds only
// what is listed for it.
//
// Run stays outside. It lays out the mounts, and relays the terminal, signals, the
// agent's key, calls and network. Inside is the sandbox's first process. It verifies the
// isolation, then starts the command. Only Inside touches what the agent has written.
package confine

import (
	"fmt"
	"net"

	"glados-agent/internal/hosts"
)

// InsideCommand is the hidden command of Gateway.Binary that must call Inside.
const InsideCommand = "confined"

// The commands under InsideCommand that must call InsideProbe and Tunnel.
const (
	ProbeCommand  = "probe"
	TunnelCommand = "tunnel"
)

// BubblewrapEnvVar names a bubblewrap to use in place of the system's.
const BubblewrapEnvVar = "GLADOS_AGENT_BWRAP"

// TokenFile is where GLADOS's own command line leaves a GitHub token, in whatever folder it ran.
const TokenFile = ".token.glados"

// Options says what to run, in the current folder.
type Options struct {
	Gateway hosts.Gateway
	Command []string
	Allow   []string // further paths to read and write
	Env     []string // names of further variables to pass in
	Ports   []uint16 // of this machine, which the sandbox has on its own loopback
	// Code is what a console would run if it were started here. The agent can
	// change none of it, nor what the last console recorded.
	Code []string
	// Proxy serves the socket that the sandbox has in place of the console's, until the listener is closed.
	Proxy func(*net.UnixListener)
	// Remark receives each line that the operator should read before the command starts.
	Remark func(string)
}

// ListenFunc makes the agents' socket at a path.
type ListenFunc func(path string) (*net.UnixListener, error)

// AgentEnvVar holds, in the sandbox, the only name under which it can call.
const AgentEnvVar = "GLADOS_AGENT_NAME"

// Unconfined says what is at stake without the sandbox.
const Unconfined = "An unconfined agent can read the console's screen and type into it, and can read " +
	"your sources, running trials, agent keys and other GitHub tokens. What is sealed stays sealed."

// Unavailable means that this machine cannot build the sandbox.
type Unavailable struct{ Cause, Remedy string }

func (u *Unavailable) Error() string { return u.Cause }

// NamespacesRemedy says how to let the program of that name, at that path, make user namespaces.
func NamespacesRemedy(name, path string) string {
	return fmt.Sprintf(`allow %[1]s user namespaces. On Ubuntu 24.04 and later, put the line `+
		`"abi <abi/4.0>, profile %[1]s %[2]s flags=(unconfined) { userns, }" in /etc/apparmor.d/%[1]s `+
		`and run "sudo apparmor_parser -r /etc/apparmor.d/%[1]s". `+
		`Elsewhere, see the sysctl user.max_user_namespaces, or the container's settings`, name, path)
}
