package engine

import (
	"os"
	"path/filepath"
	"strings"

	"glados-agent/internal/state"
)

// maxSparePrograms is how many uploads are kept that no experiment
// needs. A submit that names a dropped one is answered with ErrNotFound, and the agent uploads it again.
const maxSparePrograms = 16

// removeUnused removes old programs, and the sealed files whose rows a crash kept from
// being committed or had just deleted. Call it only at start-up, on an undamaged
// state. What it fails to remove stays sealed until the next start.
func (e *Engine) removeUnused() {
	needed := map[string]bool{}
	for row := range e.experiments.All() {
		needed[row.FileID] = true // an ended one's too, for an export
	}
	if old := e.oldPrograms(needed); len(old) > 0 {
		_ = e.config.DB.Commit(old...)
	}
	_ = e.programs.RemoveOrphans(func(id string) bool {
		_, named := e.files.Get(id)
		return named || needed[id] // its row may have been lost before a repair
	})
	entries, _ := os.ReadDir(e.spools.dir)
	for _, entry := range entries {
		id, isSpool := strings.CutSuffix(entry.Name(), spoolSuffix)
		if _, named := e.experiments.Get(id); isSpool && !named {
			_ = os.Remove(filepath.Join(e.spools.dir, entry.Name()))
		}
	}
}

// oldPrograms returns the changes that delete the spare programs but for the newest.
func (e *Engine) oldPrograms(needed map[string]bool) (deletions []state.Change) {
	spare := 0
	for f := range e.files.Newest() {
		if needed[f.ID] {
			continue
		}
		if spare++; spare > maxSparePrograms {
			deletions = append(deletions, e.files.Delete(f.ID))
		}
	}
	return deletions
}
