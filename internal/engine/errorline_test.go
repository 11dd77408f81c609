package engine

import (
	"strings"
	"testing"
)

func TestErrorLine(t *testing.T) {
	const exit, traceback = "failed: it exited with code 1", "Traceback (most recent call last):\n  File \"main.py\", line 1\n    f()\n"
	for _, c := range []struct{ cause, stderr, want string }{
		{exit, traceback + "ValueError: x too big\n", "ValueError: x too big"},
		{exit, " 10%|#  |\r 20%|## |" + traceback + "lib.Diverged: at step 3\nmore detail\nwandb: synced\n", "lib.Diverged: at step 3"},
		{exit, traceback + "KeyError: 'a'\n\nDuring handling, another exception occurred:\n\n" + traceback + "AssertionError\n", "AssertionError"},
		{exit, "  File \"main.py\", line 1\n    (\nSyntaxError: '(' was never closed\n", "SyntaxError: '(' was never closed"},
		{exit, "Exception in thread \"main\" java.io.IOException: no\n\tat Main.main\n", `Exception in thread "main" java.io.IOException: no`},
		{exit, "usage: main.py\nmain.py: error: --lr is required\n", "main.py: error: --lr is required"},
		{exit, "ValueError: " + strings.Repeat("é", 300), "ValueError: " + strings.Repeat("é", maxErrorLine-12) + "…"},
		{exit, "loading\n", "it exited with code 1"},
		{"timed out after 2s", traceback + "OSError: retrying\n", "timed out after 2s"},
	} {
		if got := (record{Status: statusFailed, Cause: c.cause, Stderr: c.stderr}).errorLine(); got != c.want {
			t.Errorf("%q: got %q, want %q", c.stderr, got, c.want)
		}
	}
	if got := (record{Status: statusPassed}).errorLine(); got != "" {
		t.Errorf("a trial that passed has the error %q", got)
	}
}
