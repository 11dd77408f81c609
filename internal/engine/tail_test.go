package engine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"glados-agent/internal/glados"
)

func TestTailShowsWhatATerminalWould(t *testing.T) {
	redraws := func(form string) string {
		var text strings.Builder
		for i := range 2000 {
			fmt.Fprintf(&text, form, i)
		}
		return text.String()
	}
	for _, c := range []struct{ printed, want string }{
		{"one\r\n\ttwo\r\n", "one\n\ttwo"},
		{"warning\n" + redraws("\r%d|█▌|") + "\nError\n", "warning\n1999|█▌|\nError"},
		{"warning\n" + redraws("step %d\r"), "warning\nstep 1999"},
		{"warning\n\router" + redraws("\n\rinner %d\x1b[A") + "\n\nError", "warning\nouter\ninner 1999\nError"},
		{"warning\n\n\n" + redraws("\x1b[2F\x1b[2Ka %[1]d\n\x1b[2Kb %[1]d\n") + "Error", "warning\na 1999\nb 1999\nError"},
		{"warning\n" + redraws("\x1b[1G%d\x1b[K"), "warning\n1999"},
		{"at     " + redraws("\b\b\b\b%4d"), "at 1999"},
		{"\x1b[31mred\x1b[0m \xff", "red \uFFFD"},
		{"\x1b]unfinished\nError", "\nError"},
		{"\x1b[9Aa\x1b[9B\b\b\bb", "b"},
	} {
		if got := tailOf(strings.NewReader(c.printed), maxStderrTail); got != c.want {
			t.Errorf("%.40q: got %.200q, want %q", c.printed, got, c.want)
		}
	}
	for _, long := range []string{redraws("line %d\n"), strings.Repeat(strings.Repeat("x", 99)+"\n", 100), strings.Repeat("x", 1<<20)} {
		got := tailOf(strings.NewReader(long+"Error"), maxStderrTail)
		if len(got) > maxStderrTail+len(ellipsis) || !strings.Contains(got, ellipsis) || !strings.HasSuffix(got, "Error") {
			t.Errorf("%.20q: got %d bytes: %.40q", long, len(got), got)
		}
	}
}

func TestTimeoutKeepsWhatWasPrinted(t *testing.T) {
	t.Parallel()
	for program, build := range map[string]func(*testing.T) string{
		"main.py": func(t *testing.T) string {
			tool(t, "", python, "-V")
			return "import time\nprint('epoch 0')\ntime.sleep(30)"
		},
		"main": func(t *testing.T) string {
			if lineBuffering() == nil {
				t.Skip("no stdbuf")
			}
			dir := t.TempDir()
			must(0, os.WriteFile(dir+"/main.c", []byte("#include <stdio.h>\n#include <unistd.h>\nint main(void) { puts(\"epoch 0\"); sleep(30); }"), 0o600))
			tool(t, dir, "cc", "-o", "main", "main.c")
			return string(must(os.ReadFile(dir + "/main")))
		},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, Config{})
			id := l.finish(l.start(files{program: build(t)}, sweep(program, 1, "timeout: 2")), glados.Failed)
			l.wantLog(id, "timed out after 2s\nstdout:\nepoch 0\n")
			if got := l.archive(id)["log0.txt"]; got != "epoch 0\n" {
				t.Errorf("the archive has %q", got)
			}
		})
	}
}
