package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"glados-agent/internal/hosts"
)

// checkClient compares the client's entry with the program and home in use. Any agent's name will do.
func checkClient(c hosts.Client, want hosts.Gateway) Finding {
	found := func(level Level, text, remedy string) Finding { return Finding{level, c.Name, text, remedy} }
	connect := func(agent string) string {
		return hosts.ShellLine("glados-agent", "connect", c.Name, "--home", string(want.Home), "--agent", agent)
	}
	if !c.Installed() {
		return found(Note, "not installed", "")
	}
	entry, err := c.Entry()
	config, _ := c.Config() // Entry has reported any error
	switch {
	case err != nil:
		return found(Fault, err.Error(), "fix the file, then run "+connect(want.Agent))
	case entry == nil && c.InTerminal:
		return found(Note, "not connected, which confine does not need", "to use it unconfined: "+connect(want.Agent))
	case entry == nil:
		return found(Note, "not connected", connect(want.Agent))
	case entry.PastedBearer:
		return found(Fault, "a bearer secret is written in "+config, "revoke it in the console's Agents tab, remove the entry, and run "+connect(want.Agent))
	case entry.Disabled:
		return found(Warning, "connected, but switched off", "enable the server in "+config)
	case entry.URL != "":
		return found(OK, "connected over HTTP", "")
	case len(entry.Command) == 0:
		return found(Fault, "its entry in "+config+" has no command", connect(want.Agent))
	}
	have := hosts.ParseCommand(entry.Command)
	binary, err := exec.LookPath(have.Binary)
	switch {
	case err != nil:
		return found(Fault, "it starts "+have.Binary+", which is gone or cannot be run", connect(have.Agent))
	case !samePlace(binary, want.Binary):
		return found(Warning, "it starts another program, "+have.Binary, connect(have.Agent))
	case have.Home == "":
		return found(Warning, "it names no home, and the client may strip the environment", connect(have.Agent))
	case !samePlace(string(have.Home), string(want.Home)):
		return found(Warning, "it uses another home, "+string(have.Home), connect(have.Agent))
	}
	return found(OK, fmt.Sprintf("connected as %q", have.Agent), "")
}

func samePlace(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || os.SameFile(infoA, infoB)
}
