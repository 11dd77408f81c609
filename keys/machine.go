package keys

import (
	"errors"
	"strings"
)

// On a node, another machine's broker goes by "@laptop", and its agents by "claude@laptop".
// No agent's own name can hold an '@'.

// MachineOf returns "@laptop" for both of those names, and is empty for an agent of this machine.
func MachineOf(name string) string {
	if i := strings.IndexByte(name, '@'); i >= 0 {
		return name[i:]
	}
	return ""
}

// IsMachine reports whether name is a well-formed "@laptop".
func IsMachine(name string) bool {
	host, ok := strings.CutPrefix(name, "@")
	return ok && agentName.MatchString(host)
}

// CheckCallerName is CheckAgentName that also accepts another machine, and its agents.
func CheckCallerName(name string) error {
	machine := MachineOf(name)
	switch {
	case machine != "" && !IsMachine(machine):
		return errors.New("a machine's name is 1 to 32 of a-z, 0-9, '.', '_' and '-', and starts with a letter or digit")
	case machine != "" && machine == name:
		return nil
	}
	return CheckAgentName(strings.TrimSuffix(name, machine))
}
