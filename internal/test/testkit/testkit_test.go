package testkit

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const roleVar = "TESTKIT_ROLE"

// TestMain lets the test binary stand in for a console and for an MCP server.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVar) {
	case "console":
		_, _ = tea.NewProgram(echoModel("")).Run()
		os.Exit(3)
	case "server":
		server := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
		server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]any{"type": "object"}},
			func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				text := string(r.Params.Arguments)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: strings.Contains(text, "bad")}, nil
			})
		_ = server.Run(context.Background(), &mcp.StdioTransport{})
	default:
		m.Run()
	}
}

func inRole(role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{roleVar + "=" + role}
	return cmd
}

// echoModel shows the events that it gets.
type echoModel string

func (echoModel) Init() tea.Cmd { return tea.RequestBackgroundColor }

func (m echoModel) View() tea.View {
	return tea.View{Content: "\x1b[1mseen\x1b[m" + string(m), AltScreen: true, WindowTitle: "echo"}
}

func (m echoModel) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.BackgroundColorMsg:
		m += echoModel(fmt.Sprint("\ndark=", msg.IsDark(), "\n"))
	case tea.WindowSizeMsg:
		m += echoModel(fmt.Sprintf("\n%dx%d\n", msg.Width, msg.Height))
	case tea.PasteMsg:
		m += echoModel("paste:" + msg.Content)
	case tea.KeyPressMsg:
		if m += echoModel(msg.String() + ","); msg.String() == "ctrl+c" {
			return m, tea.Quit
		}
	}
	return m, nil
}

func TestTerminalDrivesBubbleTea(t *testing.T) {
	term := StartTerminal(t, inRole("console"), 200, 24)
	term.WaitFor("dark=true")
	term.WaitFor("200x24")
	keys := []string{"esc", "r", "ctrl+u", "é"}
	for key := range keySequences {
		keys = append(keys, key)
	}
	term.Press(keys...)
	term.Paste("ab")
	term.WaitFor(strings.Join(keys, ",") + ",paste:ab")
	term.Resize(210, 30)
	if got := term.WaitMatch(`210x(\d\d)`)[1]; got != "30" {
		t.Errorf("rows = %s", got)
	}
	if term.Title() != "echo" || !strings.Contains(term.ANSI(), "\x1b[1mseen") || !strings.Contains(string(term.Raw()), "\x1b[?1049h") {
		t.Errorf("title %q, screen %q", term.Title(), term.ANSI())
	}
	term.Press("ctrl+c")
	term.WaitGone("seen")
	if code := term.Wait(); code != 3 {
		t.Errorf("exit code %d", code)
	}
	StartTerminal(t, inRole("console"), 80, 24, Light).WaitFor("dark=false")
}

func TestTerminalIsControllingWhenStdinIsNot(t *testing.T) {
	cmd := exec.Command("sh", "-c", `read a; read b </dev/tty; printf '\a%s+%s' "$a" "$b"`)
	cmd.Stdin = strings.NewReader("piped\n")
	term := StartTerminal(t, cmd, 80, 24)
	term.Type("typed\r")
	if term.WaitFor("piped+typed"); term.Bells() != 1 {
		t.Errorf("%d bells", term.Bells())
	}
}

func TestAgentKeepsArgumentsAndReplies(t *testing.T) {
	agent := Connect(t, inRole("server"))
	var reply struct{ Step float64 }
	agent.Must("echo", `{"step":0.10}`, &reply)
	_, isError := agent.Call("echo", `{"bad":1}`)
	if reply.Step != 0.1 || !isError || !strings.Contains(agent.Transcript(), "0.10") {
		t.Errorf("reply %v, isError %v, transcript %s", reply, isError, agent.Transcript())
	}
}

func TestNeedleIsFoundInEveryForm(t *testing.T) {
	needle, dir := NewNeedle("token"), t.TempDir()
	var want []string
	for pad := range 3 {
		data := []byte(strings.Repeat("x", pad) + string(needle) + "tail")
		for i, text := range []string{string(data), hex.EncodeToString(data), base64.StdEncoding.EncodeToString(data)} {
			want = append(want, filepath.Join(dir, fmt.Sprint(pad, i)))
			must(t, os.WriteFile(want[len(want)-1], []byte(text), 0o600))
		}
	}
	must(t, os.WriteFile(filepath.Join(dir, "clean"), []byte(NewNeedle("token")), 0o600))
	if got := Search(t, dir, needle); !slices.Equal(got, want) {
		t.Errorf("found it in %v, want %v", got, want)
	}
}
