package bench

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/resources"
	"glados-agent/internal/test/testkit"
)

// serveResources names one resource several times, as r0, r1 and so on, so that no round waits for the one before or repeats it.
func (f fixture) serveResources(rounds int, folder, resource string) (next func() string) {
	flags := f.unlimited()
	text, err := os.ReadFile(flags[1])
	must(f.b, err)
	text = fmt.Appendf(text, "resources:\n  folder: {folder: %q}\n", folder)
	for i := range rounds {
		text = fmt.Appendf(text, "  r%d: %s\n", i, resource)
	}
	must(f.b, os.WriteFile(flags[1], text, 0o600))
	f.Headless(flags...)
	return func() string { rounds--; return fmt.Sprint("r", rounds) }
}

// held times a request until its output is sealed, checks that, and lets the broker come to rest.
func (f fixture) held(request func(), check func(content []byte) bool) sample {
	return func() time.Duration {
		elapsed, blob := f.timeUntilSealed(request)
		defer blob.Close()
		if content, err := io.ReadAll(blob); err != nil || !check(content) {
			f.b.Fatalf("the output is wrong (%v): %.200q", err, content)
		}
		time.Sleep(300 * time.Millisecond)
		return elapsed
	}
}

// addSamples writes small files, a hundred to a folder.
func addSamples(b *testing.B, dir string, files int) {
	for n := range files {
		name := filepath.Join(dir, fmt.Sprint("part", n/100), fmt.Sprintf("sample%d.txt", n))
		if n%100 == 0 {
			must(b, os.Mkdir(filepath.Dir(name), 0o700))
		}
		must(b, os.WriteFile(name, []byte(strings.Repeat("data\n", 40)), 0o600))
	}
	time.Sleep(2 * time.Second) // the broker remembers nothing of a file that has only just changed
}

// BenchmarkListing has find print the same facts. One that comes as the broker starts waits until each file has been opened, and has a row of its own.
func BenchmarkListing(b *testing.B) {
	const files, rounds = 100_000, 7
	dir := b.TempDir()
	addSamples(b, dir, files)
	f := newFixture(b)
	next, agent := f.serveResources(rounds+1, dir, fmt.Sprintf("{folder: %q}", dir)), f.agent()
	ours := f.held(func() { agent.call(resources.InspectResource, `{"resource_id":%q,"what":"listing"}`, next()) },
		func(content []byte) bool { return bytes.Count(content, []byte(".txt,200,")) == files })
	find := timed(func() { run(b, exec.Command("find", dir, "-printf", `%P,%s,%T@\n`)) })
	compare("A listing of 100,000 small files as the broker starts, sealed", 1, ours, find, "find", atMost(2))
	compare("A listing of 100,000 files, sealed", rounds, ours, find, "find", atMost(2))
}

func BenchmarkCommand(b *testing.B) {
	const rounds = 21
	dir := testkit.Project(b, map[string]string{"notes": "text\n", "src/main.py": "", ".env": ""})
	addSamples(b, dir, 20_000)
	f := newFixture(b)
	next, agent := f.serveResources(rounds, dir, "{command: [cat, notes], in: folder}"), f.agent()
	ours := f.held(func() { agent.call(resources.StartJob, `{"resource_id":%q,"action":"run"}`, next()) },
		func(content []byte) bool { return string(content) == "text\n[exit code 0]\n" })
	medians := interleave(rounds, ours, timed(func() { run(b, exec.Command("cat", dir+"/notes")) }))
	reportLimit("A command's added cost in a folder of 20,000 files, until its output is sealed", took(medians[0]-medians[1]), took(20*time.Millisecond))
}
