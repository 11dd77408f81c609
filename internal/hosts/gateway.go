// Package hosts adds the gateway to the programs that host agents, and reads
// back what their config files say about it.
package hosts

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"glados-agent/internal/home"
	"glados-agent/internal/visible"
	"glados-agent/keys"
)

// serverName is the gateway's key in every client's config. Clients put it before each tool's name.
const serverName = "glados"

// Gateway says how a client starts "glados-agent mcp". It holds no secret.
type Gateway struct {
	Binary string // absolute
	Home   home.Dir
	Agent  string
}

// Command spells out the home and the name, since some clients strip the environment.
func (g Gateway) Command() []string {
	return []string{g.Binary, "mcp", "--home", string(g.Home), "--agent", g.Agent}
}

// ParseCommand reads a command line from a config, which a person may have
// written. The home is empty if the line names none.
func ParseCommand(command []string) Gateway {
	flag := func(name, absent string) string {
		for i, arg := range command {
			if value, ok := strings.CutPrefix(arg, name+"="); ok {
				return value
			}
			if arg == name && i+1 < len(command) {
				return command[i+1]
			}
		}
		return absent
	}
	return Gateway{command[0], home.Dir(flag("--home", "")), flag("--agent", keys.DefaultAgent)}
}

// placeholder matches what some client would replace with a variable's or a file's content.
var placeholder = regexp.MustCompile(`\$[\w{]|\{(env|file):`)

// check refuses what a client would not read back as written.
func (g Gateway) check() error {
	for _, path := range []string{g.Binary, string(g.Home)} {
		if found := placeholder.FindString(path); found != "" {
			return fmt.Errorf("clients would take %q in the path %s for a variable; move or rename it", found, path)
		}
		if visible.Text(path) != path {
			return fmt.Errorf("the path %s has a hidden character; move or rename it", visible.Text(path))
		}
	}
	return keys.CheckAgentName(g.Agent)
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// ShellLine quotes words so that a POSIX shell reads them back unchanged.
func ShellLine(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
