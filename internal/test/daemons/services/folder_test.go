//go:build daemons && linux

package services

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"glados-agent/internal/test/testkit"
)

// This needs no daemon, but is too slow for the default tests.
func TestAFolderOf200000Files(t *testing.T) {
	t.Parallel()
	const files, perInode = 200_000, 50_000 // links are quicker to make than files, but a file system bounds their number
	dir := t.TempDir()
	name := func(n int) string { return fmt.Sprintf("%s/%06d.txt", dir, n) }
	for n := range files {
		if n%perInode == 0 {
			write(t, name(n), "a line of some data\n")
		} else {
			must(t, os.Link(name(n-n%perInode), name(n)))
		}
	}
	l := newLab(t, fmt.Sprintf("  data: {folder: %q}\n  count: {command: [sh, -c, ls -U | wc -l], in: data}", dir))
	var page testkit.Page
	l.agent.Must("inspect_resource", `{"resource_id":"data","what":"listing"}`, &page)
	l.console.WaitFor("claude  listing of data")
	l.console.Press("r")
	token := l.console.Token()
	l.console.WaitFor("200,001 lines")
	l.console.Type(token + "\r")
	l.agent.Must("read_artifact", fmt.Sprintf(`{"artifact_id":%q,"wait_seconds":40}`, page.ArtifactID), &page)
	id := regexp.MustCompile(`(\w+),000042.txt,20,`).FindStringSubmatch(page.Content)[1]
	l.agent.Must("inspect_resource", fmt.Sprintf(`{"resource_id":"data","what":"file","file_id":%q}`, id), &page)
	l.release(page.ArtifactID, "file of data/000042.txt", "a line of some data")
	l.finish(l.start("count", "run"), "COMPLETED", "200000")
}
