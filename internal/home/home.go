// Package home names the files under the operator's home folder, and locks it.
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// EnvVar names the home when --home is not given.
const EnvVar = "GLADOS_AGENT_HOME"

// ErrBusy means that another process owns the home.
var ErrBusy = errors.New("another glados-agent is using this home")

// Dir is the absolute path of a home.
type Dir string

// Resolve picks the home from the flag, the environment or the default, in that order.
func Resolve(flag string) (Dir, error) {
	if flag == "" {
		flag = os.Getenv(EnvVar)
	}
	if flag == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("finding the home: %w; pass --home", err)
		}
		flag = filepath.Join(user, ".glados-agent")
	}
	abs, err := filepath.Abs(flag)
	return Dir(abs), err
}

func (d Dir) join(parts ...string) string { return filepath.Join(string(d), filepath.Join(parts...)) }

// Vault is the file that the passphrase opens.
func (d Dir) Vault() string { return d.join("vault.age") }

// State is the SQLite database.
func (d Dir) State() string { return d.join("state.db") }

// Sealed is the folder of sealed bundles, artifacts and outputs.
func (d Dir) Sealed() string { return d.join("sealed") }

// Inbox is the folder where stage and pair leave proposals.
func (d Dir) Inbox() string { return d.join("inbox") }

// Work is the folder where trials run, in plaintext. The engine wipes it, so
// it has a name that no folder of the user's would have.
func (d Dir) Work() string { return d.join("glados_work") }

// Socket is the agents' socket.
func (d Dir) Socket() string { return d.join("run", "agent.sock") }

// OperatorSocket is where the broker takes the operator's commands.
func (d Dir) OperatorSocket() string { return d.join("run", "operator.sock") }

// AgentKey is where the gateway looks for the named agent's private key.
func (d Dir) AgentKey(name string) string { return d.join("agents", name+".key") }

// Confined is the lasting private home of the named agent's sandbox.
func (d Dir) Confined(name string) string { return d.join("confined", name) }

// Internals lists what only the console and the operator's commands may touch: all that they make in the home but the sandboxes' homes.
func (d Dir) Internals() []string {
	return []string{
		d.Vault(), d.State(), d.State() + "-wal", d.Sealed(), d.join("glados_audit.log"), d.join("glados_audit.head"),
		d.Inbox(), d.Work(), d.join("run"), d.join("agents"), d.sandboxes(), d.stagedList(), d.protectedList(), d.join(lockName),
	}
}
