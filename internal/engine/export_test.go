package engine

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnExportedMemberStaysInItsTrialsFolder(t *testing.T) {
	l := newLab(t, Config{})
	s := must(l.Snapshot(l.complete(shell(writeX), sweep("main.sh", 1))))
	defer s.Close()
	for _, name := range []string{"../../outside", "trial0/../../outside", "../../outside/", "../run.sh"} {
		parent := t.TempDir()
		l.check(os.Mkdir(filepath.Join(parent, "trial"), 0o700))
		dir := must(os.OpenRoot(filepath.Join(parent, "trial")))
		err := s.exportTrial(dir, record{Members: []member{{Name: "log0.txt"}, {Name: name}}}, Access{})
		l.check(dir.Close())
		if entries := must(os.ReadDir(parent)); err == nil || len(entries) != 1 {
			t.Errorf("%s gave %v and %v", name, err, entries)
		}
	}
}
