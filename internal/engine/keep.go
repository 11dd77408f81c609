package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// collectKept seals what a sweep file's keep names, as trialN/ and its own path. A failed
// trial's files are kept too: the checkpoint of one that timed out is worth having.
func (t trial) collectKept(ctx context.Context, rec *record, folder *os.Root, spool store) error {
	unmatched, nameBudget := slices.Clone(t.manifest.Keep), maxMemberNames
	err := fs.WalkDir(folder.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		matches := func(pattern string) bool { return matchesOrHolds(pattern, name) }
		if err != nil || e.IsDir() || !slices.ContainsFunc(t.manifest.Keep, matches) || !t.madeByTrial(name, e) {
			return nil //nolint:nilerr // the other folders can still be read
		}
		unmatched = slices.DeleteFunc(unmatched, matches)
		if nameBudget -= len(name); nameBudget < 0 || len(rec.Members) > maxMembers {
			rec.Warnings, unmatched = append(rec.Warnings, "keep names too many files, so the rest are not in the archive"), nil
			return fs.SkipAll
		}
		return t.addFile(ctx, rec, fmt.Sprintf("trial%d/%s", t.n, name), folder, t.linkedFile(folder, name), spool)
	})
	for _, pattern := range unmatched {
		rec.leaveOut(pattern, errMissing)
	}
	return err
}

// matchesOrHolds reports whether a pattern names a file, or a folder above it.
func matchesOrHolds(pattern, name string) bool {
	return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(path.Join(pattern, "**"), name)
}

// linkedFile follows a link such as best.pt to the file of the trial's own that it names. It leaves any other name as it is.
func (t trial) linkedFile(folder *os.Root, name string) string {
	target, err := folder.Readlink(name)
	if err != nil {
		return name
	}
	if path.IsAbs(target) {
		target = strings.TrimPrefix(target, t.folder()+"/")
	} else {
		target = path.Join(path.Dir(name), target)
	}
	if info, err := folder.Lstat(target); err != nil || t.inherited(target, info) {
		return name
	}
	return target
}
