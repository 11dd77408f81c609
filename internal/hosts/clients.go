package hosts

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/tree"
)

// Client is one program that hosts agents.
type Client struct {
	Name  string // as connect takes it
	Title string
	// InTerminal marks the clients that confine can start.
	InTerminal bool

	program string                          // on PATH, if it has one
	add     func(command []string) []string // the program's arguments that add a server, if it can
	config  func(userHome, configDir string) string
	format  format
	// expands marks a program that, when it saves, writes the values of the
	// file's variables in their place: often tokens.
	expands bool
}

// Clients are all that connect knows.
var Clients = []Client{
	{
		Name: "claude", Title: "Claude Code", InTerminal: true, program: "claude",
		add: func(command []string) []string {
			return append([]string{"mcp", "add", "-s", "user", serverName, "--"}, command...)
		},
		config: func(userHome, _ string) string {
			return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), userHome), ".claude.json")
		},
		format: jsonFormat{section: "mcpServers", kind: "stdio"},
	},
	{
		Name: "codex", Title: "Codex", InTerminal: true, program: "codex", add: plainAdd,
		config: func(userHome, _ string) string {
			return filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(userHome, ".codex")), "config.toml")
		},
		format: codexFormat{},
	},
	{
		Name: "gemini", Title: "Gemini CLI", InTerminal: true, program: "gemini", expands: true,
		add: func(command []string) []string {
			return append([]string{"mcp", "add", "-s", "user", serverName, command[0], "--"}, command[1:]...)
		},
		config: func(userHome, _ string) string {
			return filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), userHome), ".gemini", "settings.json")
		},
		format: jsonFormat{section: "mcpServers"},
	},
	{
		Name: "opencode", Title: "opencode", InTerminal: true, program: "opencode", add: plainAdd,
		config: opencodeConfig,
		format: jsonFormat{section: "mcp", kind: "local", oneList: true},
	},
	{
		Name: "cursor", Title: "Cursor", InTerminal: true, program: "cursor",
		config: func(userHome, _ string) string { return filepath.Join(userHome, ".cursor", "mcp.json") },
		format: jsonFormat{section: "mcpServers"},
	},
	{
		Name: "vscode", Title: "VS Code", program: "code", add: vscodeAdd,
		config: func(_, configDir string) string { return filepath.Join(configDir, "Code", "User", "mcp.json") },
		format: jsonFormat{section: "servers", kind: "stdio"},
	},
	{
		Name: "claude-desktop", Title: "Claude Desktop",
		config: func(_, configDir string) string {
			return filepath.Join(configDir, "Claude", "claude_desktop_config.json")
		},
		format: jsonFormat{section: "mcpServers"},
	},
}

func plainAdd(command []string) []string {
	return append([]string{"mcp", "add", serverName, "--"}, command...)
}

func vscodeAdd(command []string) []string {
	server, _ := json.Marshal(struct { // Gateway.check has passed the text
		Name    string   `json:"name"`
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}{serverName, command[0], command[1:]})
	return []string{"--add-mcp", string(server)}
}

// opencodeConfig picks between opencode's two file names as its own command does.
func opencodeConfig(userHome, _ string) string {
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(userHome, ".config")), "opencode")
	if path := filepath.Join(dir, "opencode.json"); tree.Exists(path) {
		return path
	}
	return filepath.Join(dir, "opencode.jsonc")
}

// Names lists the clients' names.
func Names() []string {
	var names []string
	for _, c := range Clients {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the client of that name.
func Find(name string) (Client, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Client{}, fmt.Errorf("unknown client %q; the clients are %s", name, strings.Join(Names(), ", "))
	}
	return Clients[i], nil
}

// Config is the path of the client's config for this user, which may not exist yet.
func (c Client) Config() (string, error) {
	userHome, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	configDir, err := os.UserConfigDir()
	return c.config(userHome, configDir), err
}

// Installed reports whether the client's program is on PATH or its config exists.
func (c Client) Installed() bool {
	path, err := c.Config()
	return c.onPath() || err == nil && tree.Exists(path)
}

func (c Client) onPath() bool {
	_, err := exec.LookPath(c.program)
	return err == nil
}
