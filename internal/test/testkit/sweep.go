package testkit

import (
	"os"
	"path/filepath"
	"testing"
)

// Project writes the files, by their slash-separated names, into a new folder. Each is executable.
func Project(tb testing.TB, files map[string]string) string {
	tb.Helper()
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	must(tb, err)
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		must(tb, os.WriteFile(path, []byte(text), 0o700))
	}
	return dir
}

// Sweep stages a source, has an agent run it, releases its outputs of these kinds, and returns what the agent reads of each.
func (h Home) Sweep(source string, kinds ...string) (released []string) {
	h.tb.Helper()
	console := h.Console("--stage", source)
	agent := h.Agent("claude")
	id := agent.Run(`"name":"sweep"`).ExperimentID
	for _, kind := range kinds {
		artifact := agent.Request(id, kind, "")
		console.WaitFor(kind + " of sweep")
		console.Confirm()
		released = append(released, agent.Read(artifact).Content)
	}
	return released
}
