package hosts_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
)

var gateway = hosts.Gateway{Binary: "/bin/ga", Home: "/h", Agent: "a"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string, mode fs.FileMode) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), mode))
	check(t, os.Chmod(path, mode))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func mode(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	return info.Mode().Perm()
}

// scratchClient gives the test a HOME and a PATH of its own, both empty.
func scratchClient(t *testing.T, name string) (c hosts.Client, config string) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	for _, variable := range []string{"XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(variable, "")
	}
	c, err := hosts.Find(name)
	check(t, err)
	config, err = c.Config()
	check(t, err)
	if !strings.HasPrefix(config, os.Getenv("HOME")) {
		t.Fatalf("%s is outside the scratch HOME", config)
	}
	return c, config
}

// fakeProgram puts a program on PATH, and returns the file in which it lists its arguments.
func fakeProgram(t *testing.T, name, then string) string {
	log := filepath.Join(t.TempDir(), "args")
	write(t, filepath.Join(os.Getenv("PATH"), name), "#!/bin/sh\nprintf '%s|' \"$@\" >"+hosts.ShellLine(log)+"\n"+then+"\n", 0o700)
	return log
}

func connect(t *testing.T, c hosts.Client, g hosts.Gateway) hosts.Outcome {
	t.Helper()
	outcome, err := c.Connect(t.Context(), g)
	check(t, err)
	entry, err := c.Entry()
	check(t, err)
	if entry == nil || hosts.ParseCommand(entry.Command) != g {
		t.Fatalf("the entry is %+v, want %+v", entry, g)
	}
	return outcome
}

func TestConnectAddsThenLeavesThenUpdates(t *testing.T) {
	for _, name := range hosts.Names() {
		t.Run(name, func(t *testing.T) {
			c, config := scratchClient(t, name)
			if got := connect(t, c, gateway); !got.Changed || got.Updated || mode(t, config) != 0o600 {
				t.Errorf("first: %+v, mode %v", got, mode(t, config))
			}
			before, _ := os.Stat(config)
			got := connect(t, c, gateway)
			if after, _ := os.Stat(config); got.Changed || !os.SameFile(before, after) {
				t.Errorf("second: %+v", got)
			}
			moved := hosts.Gateway{Binary: `/it's "new"/g\a`, Home: "/é #1", Agent: "b"}
			if got := connect(t, c, moved); !got.Changed || !got.Updated {
				t.Errorf("moved: %+v", got)
			}
		})
	}
}

const (
	jsonArgs = `"args": ["mcp", "--home", "/h", "--agent", "a"]`
	tomlKeys = "command = '/bin/ga'\nargs = ['mcp', '--home', '/h', '--agent', 'a']\ntool_timeout_sec = 120"
)

var edits = []struct{ name, client, before, after string }{
	{
		"comments, tabs and a trailing comma", "cursor",
		"// top\n{\n\t\"z\": 1.50,\n\t\"mcpServers\": {\n\t\t\"b\": {}, // mine\n\t},\n\t\"a\": 2 /* end */\n}\n",
		"// top\n{\n\t\"z\": 1.50,\n\t\"mcpServers\": {\n\t\t\"b\": {}, // mine\n\t\t\"glados\": {\n\t\t\t\"command\": \"/bin/ga\",\n\t\t\t" + jsonArgs + "\n\t\t}\n\t},\n\t\"a\": 2 /* end */\n}\n",
	},
	{
		"no servers yet", "opencode",
		"{\n  \"a\": 1 // one\n}\n",
		"{\n  \"a\": 1, // one\n  \"mcp\": {\n    \"glados\": {\n      \"type\": \"local\",\n      \"command\": [\"/bin/ga\", \"mcp\", \"--home\", \"/h\", \"--agent\", \"a\"]\n    }\n  }\n}\n",
	},
	{
		"an entry that the user has added to", "gemini",
		"{\"mcpServers\": {\"glados\": {\"trust\": true, /* old */ \"command\": \"/old\", \"args\": []}}}\n",
		"{\"mcpServers\": {\"glados\": {\"trust\": true, /* old */ \"command\": \"/bin/ga\", " + jsonArgs + "}}}\n",
	},
	{
		"other servers", "codex",
		"# top\n[mcp_servers.b] # mine\ncommand = \"b\"",
		"# top\n[mcp_servers.b] # mine\ncommand = \"b\"\n\n[mcp_servers.glados]\n" + tomlKeys + "\n",
	},
	{
		"a stale table", "codex",
		"[mcp_servers.\"glados\"]\ncommand = \"/old\" # why\nargs = [\n  \"x\",\n] # last\n\n[mcp_servers.glados.env]\ncommand = \"x\"\n",
		"[mcp_servers.\"glados\"]\ncommand = '/bin/ga' # why\nargs = ['mcp', '--home', '/h', '--agent', 'a'] # last\ntool_timeout_sec = 120\n\n[mcp_servers.glados.env]\ncommand = \"x\"\n",
	},
	{
		"the user's own timeout", "codex",
		"[mcp_servers.glados]\ntool_timeout_sec = 99.0\ncommand = \"/bin/ga\"\n",
		"[mcp_servers.glados]\ntool_timeout_sec = 99.0\ncommand = \"/bin/ga\"\nargs = ['mcp', '--home', '/h', '--agent', 'a']\n",
	},
}

func TestEditKeepsTheRest(t *testing.T) {
	variants := map[string]func(string) string{
		"plain":   func(s string) string { return s },
		"windows": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
	}
	for _, e := range edits {
		for variant, saved := range variants {
			t.Run(e.name+"/"+variant, func(t *testing.T) {
				c, config := scratchClient(t, e.client)
				dotfile := filepath.Join(t.TempDir(), "dotfile")
				write(t, dotfile, saved(e.before), 0o664)
				check(t, os.MkdirAll(filepath.Dir(config), 0o700))
				check(t, os.Symlink(dotfile, config))
				connect(t, c, gateway)
				if got := read(t, dotfile); got != saved(e.after) || mode(t, dotfile) != 0o664 {
					t.Errorf("mode %v, got\n%q\nwant\n%q", mode(t, dotfile), got, saved(e.after))
				}
			})
		}
	}
}

func TestBrokenConfigIsRefusedUntouched(t *testing.T) {
	for _, tc := range []struct{ client, text, want string }{
		{"claude", "{\n\"token\": ghp_SECRET}", "line 2"},
		{"claude", `[]`, "not a JSON object"},
		{"claude", `{"mcpServers": []}`, "not a JSON object"},
		{"claude", `{"mcpServers": {}, "mcpServers": {}}`, "twice"},
		{"claude", `{"mcpServers": {"glados": null}}`, "wrong type"},
		{"claude", `{"mcpServers": {"glados": {"args": "SECRET"}}}`, "wrong type"},
		{"claude", `{"mcpServers": {"glados": {"url": "http://127.0.0.1:1/mcp"}}}`, "uses HTTP"},
		{"claude", "\xff\xfe{\x00}\x00", "UTF-8"},
		{"claude", strings.Repeat("[", 20<<20), "more than"},
		{"codex", "a = 1\nb = SECRET", "line 2"},
		{"codex", "a = " + strings.Repeat("[", 20<<20), "line 1"},
		{"codex", "mcp_servers = {b = {command = 'b'}}\r\n", "cannot be edited"},
		{"codex", "[mcp_servers]\nglados = {command = \"/old\"}", "cannot be edited"},
	} {
		c, config := scratchClient(t, tc.client)
		ran := fakeProgram(t, tc.client, "")
		write(t, config, tc.text, 0o600)
		_, err := c.Connect(t.Context(), gateway)
		if err == nil || !strings.Contains(err.Error(), tc.want) || !strings.Contains(err.Error(), config) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.60q: got %v, want %q", tc.text, err, tc.want)
		}
		if _, err := os.Stat(ran); err == nil || read(t, config) != tc.text {
			t.Errorf("%.60q was touched", tc.text)
		}
	}
}

func TestOddFilesAreRefused(t *testing.T) {
	for want, create := range map[string]func(path string) error{
		"does not exist":     func(path string) error { return os.Symlink("gone", path) },
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"at most 64 MiB":     func(path string) error { write(t, path, "", 0o600); return os.Truncate(path, 1<<30) },
	} {
		c, config := scratchClient(t, "claude")
		check(t, create(config))
		if _, err := c.Connect(t.Context(), gateway); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReadOnlyConfigIsRefused(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can write any file")
	}
	c, config := scratchClient(t, "claude")
	write(t, config, "{}", 0o400)
	if _, err := c.Connect(t.Context(), gateway); err == nil || read(t, config) != "{}" {
		t.Errorf("got %v and %s", err, read(t, config))
	}
}

func TestPathsThatAClientWouldRewriteAreRefused(t *testing.T) {
	c, _ := scratchClient(t, "claude")
	for _, path := range []home.Dir{"/a/$HOME", "/${x}", "/{env:X}", "/{file:x}", "/a\nb", "/\xff"} {
		if _, err := c.Connect(t.Context(), hosts.Gateway{Binary: "/bin/ga", Home: path, Agent: "a"}); err == nil || c.Installed() {
			t.Errorf("%q was accepted", path)
		}
	}
}

func TestOwnCommandIsUsed(t *testing.T) {
	const command = "/bin/ga|mcp|--home|/h|--agent|a|"
	for _, tc := range []struct{ client, program, want string }{
		{"claude", "claude", "mcp|add|-s|user|glados|--|" + command},
		{"codex", "codex", "mcp|add|glados|--|" + command},
		{"gemini", "gemini", "mcp|add|-s|user|glados|/bin/ga|--|mcp|--home|/h|--agent|a|"},
		{"opencode", "opencode", "mcp|add|glados|--|" + command},
		{"vscode", "code", `--add-mcp|{"name":"glados","command":"/bin/ga","args":["mcp","--home","/h","--agent","a"]}|`},
	} {
		c, _ := scratchClient(t, tc.client)
		ran := fakeProgram(t, tc.program, "exit 3")
		if got := connect(t, c, gateway); got.AddFailure == nil || read(t, ran) != tc.want {
			t.Errorf("%s: %+v, with arguments %s", tc.client, got, read(t, ran))
		}
	}
}

func TestOwnCommandIsNotUsedWhereItWouldLoseOrLeak(t *testing.T) {
	for _, tc := range []struct{ client, text string }{
		{"gemini", `{"mcpServers": {"b": {"headers": {"Authorization": "Bearer ${TOKEN}"}}}}`},
		{"gemini", "{} // mine\n"},
		{"claude", "\uFEFF{}"},
		{"claude", "{}\r\n"},
	} {
		c, config := scratchClient(t, tc.client)
		ran := fakeProgram(t, tc.client, "")
		write(t, config, tc.text, 0o600)
		connect(t, c, gateway)
		if _, err := os.Stat(ran); err == nil {
			t.Errorf("%s ran on %q", tc.client, tc.text)
		}
	}
}

func TestInstructionsChangeNothing(t *testing.T) {
	for _, name := range hosts.Names() {
		c, config := scratchClient(t, name)
		text, err := c.Instructions(hosts.Gateway{Binary: "/my bin/ga", Home: "/h", Agent: "a"})
		check(t, err)
		if c.Installed() || !strings.Contains(text, config) {
			t.Errorf("%s:\n%s", name, text)
		}
		_, snippet, _ := strings.Cut(text, config+":\n\n")
		write(t, config, snippet, 0o600)
		if entry, err := c.Entry(); err != nil || entry.Command[0] != "/my bin/ga" {
			t.Errorf("%s: the snippet reads as %+v, %v", name, entry, err)
		}
	}
}

func TestShellLineSurvivesAShell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a/ '\"\\$`*?~#=!{},\né"))), 1, 4).Draw(t, "words")
		out, err := exec.Command("/bin/sh", "-c", `printf '%s\0' `+hosts.ShellLine(words...)).Output()
		if got := strings.Split(string(out), "\x00"); err != nil || !slices.Equal(got[:len(got)-1], words) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
