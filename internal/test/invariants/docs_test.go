package invariants

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/rig"
)

func TestTheSecurityPageNamesRealTests(t *testing.T) {
	t.Parallel()
	declared, declaration := map[string]bool{}, regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			for _, match := range declaration.FindAllStringSubmatch(readFile(t, path), -1) {
				declared[match[1]] = true
			}
		}
		return err
	}))
	page := readFile(t, filepath.Join(root, "docs", "security.md"))
	for _, name := range regexp.MustCompile(`\bTest[A-Z]\w+`).FindAllString(page, -1) {
		if !declared[name] {
			t.Errorf("docs/security.md names %s, and there is no such test", name)
		}
	}
	for _, id := range strings.Fields("I-1 I-2 I-3 S-1 S-2 S-3 S-4 S-5 S-6 S-7 S-8") {
		if !regexp.MustCompile(`(?m)^\| ` + id + " .*`Test").MatchString(page) {
			t.Errorf("docs/security.md names no test for %s", id)
		}
	}
}

func TestTheSecurityPagesResetOfABrokenChain(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	bundleID := r.Stage(rig.Manifest, rig.Program)
	r.Close()
	writeFile(t, logPath(r.Dir), strings.Replace(readFile(t, logPath(r.Dir)), "set_policy", "set_nought", 1))
	for range 2 {
		r.Restart()
		if _, err := r.Gate.VerifyLog(t.Context()); err == nil {
			t.Fatal("the edited log passes")
		}
	}
	r.Close()

	for _, name := range []string{audit.FileName, audit.HeadFileName} {
		must(t, os.Remove(filepath.Join(string(r.Dir), name)))
	}
	r.Open()
	r.Agent("claude").Refused(tools.DegradedMode, sweeps.ListBundles, "{}")
	r.Confirm(r.Gate.Queue.Open(r.Item(facade.RepairItem).ID))
	r.Restart()
	if _, err := r.Gate.VerifyLog(t.Context()); err != nil || r.Gate.Status().Damage != nil || r.Sweeps.Bundles.List()[0].ID != bundleID {
		t.Errorf("after the repair: %v, %+v", err, r.Gate.Status())
	}
}
