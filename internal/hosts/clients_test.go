//go:build clients && linux

package hosts_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/testkit"
)

var platform = "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

func TestMain(m *testing.M) {
	os.Exit(scratch.Main(m,
		"@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4", "@google/gemini-cli@0.72.0", "opencode-ai@1.19.5"))
}

// realClient is a client, and its own way to try its servers without a login.
type realClient struct {
	name, module, config string
	// settings are a user's own, with a token's variable; kept is what must remain of them.
	settings, kept string
	check          func(t *testing.T, cmd func(args ...string) *exec.Cmd) string
	connected      string
}

var realClients = []realClient{
	{
		"claude", "@anthropic-ai/claude-code-" + platform + "/claude", ".claude.json",
		`{"mcpServers": {"mine": {"command": "/bin/true", "env": {"T": "${MY_TOKEN}"}}}}`, "${MY_TOKEN}",
		mcpList, `glados: .* - \S Connected`,
	},
	{
		"codex", ".bin/codex", ".codex/config.toml",
		"# top\n[mcp_servers.mine] # why\ncommand = '/bin/true'\n", "# top\n[mcp_servers.mine] # why\ncommand = '/bin/true'\n",
		codexStatus, `"name":"glados".*"request_artifact"`,
	},
	{
		"gemini", ".bin/gemini", ".gemini/settings.json",
		`{"mcpServers": {"mine": {"command": "/bin/true", "env": {"T": "${MY_TOKEN}"}}}}`, "${MY_TOKEN}",
		mcpList, `glados: .* - Connected`,
	},
	{
		"opencode", "opencode-" + platform + "/bin/opencode", ".config/opencode/opencode.json",
		`{"username": "{env:MY_TOKEN}"}`, "{env:MY_TOKEN}",
		mcpList, `glados \S*connected`,
	},
}

func mcpList(t *testing.T, cmd func(args ...string) *exec.Cmd) string {
	out, err := cmd("mcp", "list").CombinedOutput()
	if err != nil {
		t.Fatalf("mcp list: %v\n%s", err, out)
	}
	return string(out)
}

// codexStatus asks the app server, since "codex mcp list" connects to nothing.
func codexStatus(t *testing.T, cmd func(args ...string) *exec.Cmd) string {
	server := cmd("app-server")
	in, err := server.StdinPipe()
	check(t, err)
	out, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	defer func() { _, _ = in.Close(), server.Wait() }()
	_, err = io.WriteString(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"mcpServerStatus/list","params":{}}
`)
	check(t, err)
	for lines := bufio.NewReader(out); ; {
		line, err := lines.ReadString('\n')
		check(t, err)
		if strings.HasPrefix(line, `{"id":2`) {
			return line
		}
	}
}

// user has the client on PATH, behind a link as installers make it.
func (c realClient) user(t *testing.T) (u *scratch.User, program string) {
	u = scratch.NewUser(t)
	program = filepath.Join(u.Home, ".local", "bin", c.name)
	check(t, os.MkdirAll(filepath.Dir(program), 0o700))
	check(t, os.Symlink(scratch.Module(c.module), program))
	u.Env = append(u.Env, "PATH="+filepath.Dir(program)+":"+filepath.Dir(scratch.Node())+":/usr/bin:/bin",
		"GEMINI_CLI_TRUST_WORKSPACE=true", "MY_TOKEN=the-value-of-my-token")
	return u, program
}

func (c realClient) mustConnect(t *testing.T, cmd func(args ...string) *exec.Cmd) {
	t.Helper()
	out := c.check(t, cmd)
	verdict := regexp.MustCompile(c.connected).FindString(out)
	if verdict == "" {
		t.Fatalf("%s did not connect:\n%.2000s", c.name, out)
	}
	t.Logf("%.300s", verdict)
}

func TestRealClientsConnect(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			u, program := c.user(t)
			home := filepath.Join(t.TempDir(), "it's my home")
			connect := func() string { return u.Run(testkit.Binary(t), "connect", c.name, "--home", home) }
			if said := connect(); !strings.HasPrefix(said, "Connected") {
				t.Fatalf("the client's own command did not add the server:\n%s", said)
			}
			if said := connect(); !strings.Contains(said, "already connected") {
				t.Fatalf("the second run said: %s", said)
			}
			c.mustConnect(t, func(args ...string) *exec.Cmd { return u.Command(program, args...) })
		})
	}
}

func TestRealClientsKeepTheUsersSettings(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			u, _ := c.user(t)
			config := filepath.Join(u.Home, c.config)
			write(t, config, c.settings, 0o640)
			u.Run(testkit.Binary(t), "connect", c.name)
			if got := read(t, config); !strings.Contains(got, c.kept) || !strings.Contains(got, "glados") || mode(t, config) != 0o640 {
				t.Fatalf("the config has mode %v and holds:\n%s", mode(t, config), got)
			}
		})
	}
}

// confined starts the client in a sandbox. It gets the further variables, which confine has too.
func (c realClient) confined(t *testing.T, env ...string) func(args ...string) *exec.Cmd {
	u, _ := c.user(t)
	work := t.TempDir()
	// The answer to Claude Code's question whether to trust the folder, without which it tries no server.
	write(t, filepath.Join(u.Home, ".glados-agent/confined/agent/.claude.json"), `{"projects": {"`+work+`": {"hasTrustDialogAccepted": true}}}`, 0o600)
	u.Env = append(u.Env, env...)
	flags := []string{"confine", "--env", "GEMINI_CLI_TRUST_WORKSPACE"}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		flags = append(flags, "--env", name)
	}
	return func(args ...string) *exec.Cmd {
		cmd := u.Command(testkit.Binary(t), slices.Concat(flags, []string{"--", c.name}, args)...)
		cmd.Dir = work
		return cmd
	}
}

func TestRealClientsConnectInsideConfine(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) { c.mustConnect(t, c.confined(t)) })
		t.Run(c.name+" without Landlock", func(t *testing.T) {
			cmd := c.confined(t)
			testkit.FailCalls(t, unix.ENOSYS, testkit.OldKernelLacks...)
			c.mustConnect(t, cmd)
		})
	}
}

// The test is the site's proxy, and refuses every request, so no API is reached.
func TestRealClientsCallTheirAPIsThroughTheProxy(t *testing.T) {
	prompts := map[string]struct{ key, args, api string }{
		"claude":   {"ANTHROPIC_API_KEY", "-p hello", "api.anthropic.com:443"},
		"codex":    {"CODEX_API_KEY", "exec --skip-git-repo-check hello", "api.openai.com:443"},
		"gemini":   {"GEMINI_API_KEY", "-m gemini-2.5-flash -p hello", "generativelanguage.googleapis.com:443"},
		"opencode": {"ANTHROPIC_API_KEY", "run hello", "api.anthropic.com:443"},
	}
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			var asked, printed testkit.Output
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintln(&asked, r.Method, r.Host)
				w.WriteHeader(http.StatusForbidden)
			}))
			defer site.Close()
			p := prompts[c.name]
			cmd := c.confined(t, "HTTPS_PROXY="+site.URL, p.key+"=not-a-key")(strings.Fields(p.args)...)
			cmd.Stdout, cmd.Stderr = &printed, &printed
			check(t, cmd.Start())
			defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
			for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(asked.String(), "CONNECT "+p.api); time.Sleep(100 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("it asked for:\n%.1000s\nand printed:\n%.2000s", asked.String(), printed.String())
				}
			}
		})
	}
}
