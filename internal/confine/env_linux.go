package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/home"
)

// passedOn are the variables that describe the terminal, the locale and the user.
var passedOn = []string{
	"TERM", "COLORTERM", "COLORFGBG", "NO_COLOR", "TERM_PROGRAM", "TZ", "USER", "LOGNAME", "SHELL",
	"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES",
}

// environment is all that the command finds set.
func (o Options) environment() (map[string]string, error) {
	// The user's PATH is kept for its order: only what is mounted can be found on it.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	env := map[string]string{
		"HOME":              o.Gateway.Home.Confined(o.Gateway.Agent),
		"PATH":              strings.Join(append(path, "/usr/bin", "/bin", filepath.Dir(o.Gateway.Binary)), ":"),
		AgentEnvVar:         o.Gateway.Agent,
		home.EnvVar:         string(o.Gateway.Home),
		"GIT_CONFIG_SYSTEM": gitConfig,
		"NO_BROWSER":        "true", // Gemini CLI then signs in with a code
	}
	if folders := loader.SearchPath(); len(folders) > 0 {
		env[loader.PathVar] = strings.Join(folders, ":")
	}
	for _, name := range slices.Concat(passedOn, o.Env) {
		if name, _, assigns := strings.Cut(name, "="); assigns {
			return nil, fmt.Errorf("--env takes a name alone, since other processes can read arguments; export %s, then pass --env %[1]s", name)
		}
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		} else if slices.Contains(o.Env, name) {
			return nil, fmt.Errorf("--env %s: no such variable is set; export it first", name)
		}
	}
	return env, nil
}
