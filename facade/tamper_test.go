package facade_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
)

// snapshot is a copy of the home's files, by their paths within it.
type snapshot map[string][]byte

const stateFile = "state.db"

func (s *scene) snapshot() snapshot {
	files, home := snapshot{}, os.DirFS(string(s.Dir))
	_ = fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path], _ = fs.ReadFile(home, path)
		}
		return nil
	})
	return files
}

// closed returns a copy of the home at rest, and opens it again.
func (s *scene) closed() snapshot {
	s.Close()
	defer s.Open()
	return s.snapshot()
}

// restore makes the closed home equal to the copy.
func (files snapshot) restore(s *scene) {
	s.Must(os.RemoveAll(string(s.Dir)))
	for name, data := range files {
		path := filepath.Join(string(s.Dir), name)
		s.Must(os.MkdirAll(filepath.Dir(path), 0o700))
		s.Must(os.WriteFile(path, data, 0o600))
	}
}

// with returns a copy in which the named files are other's, or are gone if other has none.
func (files snapshot) with(other snapshot, names ...string) snapshot {
	files = maps.Clone(files)
	for _, name := range names {
		if files[name] = other[name]; files[name] == nil {
			delete(files, name)
		}
	}
	return files
}

// history is a home in which the operator gave things, and later took them back.
type history struct {
	*scene
	old, now                 snapshot
	paired, bearer           *rig.Agent
	revoked, held, stillGood string // ada's artifacts
}

func newHistory(t *testing.T) *history {
	s := onStock(t)
	h := &history{scene: s, paired: s.pair("eve"), bearer: s.bearer("web")}
	h.revoked, h.held, h.stillGood = s.released(s.ada, "hidden-revoked\n"), s.held(s.ada, "hidden-held\n"), s.released(s.ada, "given\n")
	h.old = s.closed()
	s.Must(errors.Join(s.Gate.Agents.Revoke("eve"), s.Gate.Agents.Revoke("web"), s.Gate.Agents.Revoke("mallory"), s.Gate.Artifacts.Revoke(h.revoked, s.Gate.Artifacts.Given("ada", 100)[1].ReleaseID)))
	s.pair("bob")
	s.control()
	h.now = s.closed()
	return h
}

// boot opens the broker on these files, and reports whether it would.
func (h *history) boot(files snapshot) bool {
	h.Close()
	files.restore(h.scene)
	return h.TryOpen() == nil
}

// grantsNothing fails the test if anything works that the operator had refused or taken back.
func (h *history) grantsNothing(after string) {
	h.Helper()
	for _, a := range []*rig.Agent{h.paired, h.bearer, h.Agent("mallory"), h.Agent("bob")} {
		equal(h, after+": "+a.Name+" is let in", outcome(a.Try(sweeps.ListBundles, "")) == "ok", false)
	}
	equal(h, after+": an upload passes", outcome(h.ada.Try(sweeps.UploadBundle, ofBundle, h.bundle)) == "ok", false)
	for _, id := range []string{h.revoked, h.held, h.stillGood} {
		reply, _ := h.ada.Try(tools.ReadArtifact, ofArtifact, id)
		lacks(h, reply.Content, "hidden")
	}
}

// withstands holds the files to granting nothing, across two restarts and any repair.
func (h *history) withstands(what string, files snapshot) (damaged bool) {
	h.Helper()
	if !h.boot(files) {
		return true
	}
	damaged = h.Gate.Status().Damage != nil
	h.grantsNothing(what)
	if !damaged {
		return false
	}
	h.Restart()
	h.grantsNothing(what + ", restarted")
	h.Confirm(h.Gate.Queue.Open(h.Item(facade.RepairItem).ID))
	h.Restart()
	h.Must(h.Gate.Status().Damage)
	h.grantsNothing(what + ", repaired")
	return true
}

func TestChangingAnyFileGrantsNothing(t *testing.T) {
	each(t, map[string]func(h *history, name string) []snapshot{
		"deleted": func(h *history, name string) []snapshot { return []snapshot{h.now.with(nil, name)} },
		"older":   func(h *history, name string) []snapshot { return []snapshot{h.now.with(h.old, name)} },
		"edited": func(h *history, name string) []snapshot {
			data := append(slices.Clone(h.now[name]), 0)
			data[len(data)/2] ^= 1
			return []snapshot{h.now.with(snapshot{name: data}, name)}
		},
		"swapped": func(h *history, name string) (all []snapshot) {
			for other, data := range h.old {
				if other != name && filepath.Dir(other) == filepath.Dir(name) && strings.Contains(name, "release") {
					all = append(all, h.now.with(snapshot{name: data}, name))
				}
			}
			return all
		},
	}, func(t *testing.T, change func(*history, string) []snapshot) {
		h := newHistory(t)
		equal(t, "an untouched home is damaged", h.withstands("untouched", h.now), false)
		equal(t, "what it still gives", h.ada.Read(h.stillGood), "given\n")
		for name := range h.now.with(h.old, slices.Collect(maps.Keys(h.old))...) {
			for _, files := range change(h, name) {
				h.withstands(name, files)
			}
		}
	})
}

// edited returns the files after an SQL statement, in which old is the older state.
func (h *history) edited(files snapshot, statement string) snapshot {
	h.Helper()
	dir := h.TempDir()
	h.Must(errors.Join(os.WriteFile(dir+"/now", files[stateFile], 0o600), os.WriteFile(dir+"/old", h.old[stateFile], 0o600)))
	db, err := sql.Open("sqlite", dir+"/now")
	h.Must(err)
	_, err = db.Exec("ATTACH '" + dir + "/old' AS old; " + statement)
	h.Must(errors.Join(err, db.Close()))
	data, err := os.ReadFile(dir + "/now")
	h.Must(err)
	return files.with(snapshot{stateFile: data}, stateFile)
}

func TestChangingRowsGrantsNothing(t *testing.T) {
	each(t, map[string]string{
		"deleted": "DELETE FROM rows WHERE tbl = '%s'",
		"older":   "REPLACE INTO rows SELECT * FROM old.rows WHERE tbl = '%s'",
		"edited":  "UPDATE rows SET sealed = substr(sealed, 2) WHERE tbl = '%s'",
		"renamed": "UPDATE rows SET id = id || 'x' WHERE tbl = '%s'",
	}, func(t *testing.T, statement string) {
		h := newHistory(t)
		for _, table := range []string{"agents", "artifacts", "policies", "summary"} {
			equal(t, table+" shows as damage", h.withstands(table, h.edited(h.now, fmt.Sprintf(statement, table))), true)
		}
	})
}

func TestAnOlderStateIsCaught(t *testing.T) {
	h := newHistory(t)
	older := h.now.with(h.old, stateFile)
	for what, files := range map[string]snapshot{
		"alone":                  older,
		"with an older head":     older.with(h.old, audit.HeadFileName),
		"with an older log":      older.with(h.old, audit.FileName),
		"with no head":           older.with(nil, audit.HeadFileName),
		"with no log":            older.with(nil, audit.FileName),
		"with neither":           older.with(nil, audit.FileName, audit.HeadFileName),
		"with only an older log": older.with(h.old, audit.FileName).with(nil, audit.HeadFileName),
	} {
		equal(t, what+" shows as damage", h.withstands(what, files), true)
	}
}

// The first start makes a new, authentic log; before the second, the older state is put beside it.
func TestANewLogDoesNotLaunderAnOlderState(t *testing.T) {
	h := newHistory(t)
	bare := h.old.with(nil, audit.FileName, audit.HeadFileName)
	for what, first := range map[string]snapshot{
		"after the same state": bare,
		"after no state":       bare.with(nil, stateFile),
		"after a forged row":   h.edited(bare, "INSERT INTO rows VALUES ('agents', 'x', x'00')"),
	} {
		equal(t, "it opens", h.boot(first), true)
		h.Close()
		equal(t, what+" shows as damage", h.withstands(what, h.snapshot().with(h.old, stateFile)), true)
	}
}

func TestPuttingTheRealStateBackEndsTheDamage(t *testing.T) {
	h := newHistory(t)
	h.boot(h.now.with(h.old, stateFile))
	h.ada.Refused(tools.DegradedMode, sweeps.ListBundles, "")
	equal(t, "degraded", h.access(h.ada).Degraded, true)
	h.Close()
	h.boot(h.snapshot().with(h.now, stateFile))
	equal(t, "the release", h.ada.Read(h.stillGood), "given\n")
}

func TestARepairKeepsTheOperatorsWork(t *testing.T) {
	h := newHistory(t)
	h.limit(func(l *policy.Limits) { l.TrialsPerDay, l.HeldMiB = 7, 1_000_000 })
	h.boot(h.closed().with(nil, audit.HeadFileName))
	first, second := h.openRepair(), h.openRepair()
	h.Must(confirm(first))
	equal(t, "a second repair", confirm(second), facade.ErrGone)

	equal(t, "the server", h.Sweeps.Logins.Status().Server, sweeps.Embedded)
	limits := h.Gate.Rules.Policy().Limits
	equal(t, "the limits", fmt.Sprint(limits.TrialsPerDay, limits.HeldMiB), "7 4096")
	h.ada.Refused(tools.PairingRequired, sweeps.ListBundles, "")
	ada := h.pair("ada")
	ada.Refused(tools.ApprovalRequired, sweeps.UploadBundle, ofBundle, h.bundle)
	equal(t, "an earlier release", h.state(ada, h.stillGood), "denied")
	h.Release(h.stillGood, view.Spec{})
	equal(t, "released again", ada.Read(h.stillGood), "given\n")
}

func (s *scene) openRepair() *facade.Confirmation {
	s.Helper()
	c, err := s.Gate.Queue.Open(s.Item(facade.RepairItem).ID)
	s.Must(err)
	s.Cleanup(c.Close)
	return c
}
