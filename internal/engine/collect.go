package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/keys/mask"
)

const (
	// maxFloodKept is how much is kept of each stream of a trial that printed past its limit.
	maxFloodKept = 64 << 10
	// maxMemberNames bounds the names, together, that one trial adds to the archive.
	maxMemberNames = 2 << 20
	maxWarnings    = 20
)

// member is a trial's file in the archive, or a folder if its name ends with a slash.
type member struct {
	Name   string  `json:"name"`
	Chunks []int64 `json:"chunks,omitzero"` // offsets in the spool
	// Unmasked marks a binary file that holds a secret.
	Unmasked bool `json:"unmasked,omitzero"`
}

// collect seals what the trial printed and the files that it keeps or, if it passed, its extra file.
func (t trial) collect(ctx context.Context, rec *record, outcome sandbox.Outcome, folder *os.Root, spool store) error {
	keep := t.limits.Output
	if outcome.Ending == sandbox.OverOutput {
		keep = maxFloodKept
	}
	printed := member{Name: fmt.Sprintf("log%d.txt", t.n)}
	for _, name := range []string{t.stdout(), t.stderr()} {
		f, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		chunks, err := spool.appendContent(ctx, io.LimitReader(f, keep))
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
		printed.Chunks = append(printed.Chunks, chunks...)
	}
	rec.Members = []member{printed}
	if len(t.manifest.Keep) > 0 {
		return t.collectKept(ctx, rec, folder, spool)
	}
	if t.manifest.TrialExtraFile == "" || rec.Status != statusPassed {
		return nil
	}
	return t.collectExtra(ctx, rec, folder, spool)
}

// collectExtra names things as GLADOS does: the file out.txt becomes outN.csv,
// whatever it holds, and the folder out becomes outN/.
func (t trial) collectExtra(ctx context.Context, rec *record, folder *os.Root, spool store) error {
	extra := path.Clean(t.manifest.TrialExtraFile)
	info, err := folder.Lstat(extra)
	if err != nil || t.inherited(extra, info) {
		rec.leaveOut(extra, errMissing)
		return nil //nolint:nilerr // the result still stands
	}
	if !info.IsDir() {
		stem, _, _ := strings.Cut(path.Base(extra), ".")
		return t.addFile(ctx, rec, fmt.Sprintf("%s%d.csv", stem, t.n), folder, extra, spool)
	}
	nameBudget := maxMemberNames
	return fs.WalkDir(folder.FS(), extra, func(source string, e fs.DirEntry, err error) error {
		if err == nil && !t.madeByTrial(source, e) {
			return nil
		}
		name := path.Join(fmt.Sprint(path.Base(extra), t.n), strings.TrimPrefix(source, extra))
		switch nameBudget -= len(name); {
		case nameBudget < 0 || len(rec.Members) > maxMembers:
			rec.Warnings = append(rec.Warnings, fmt.Sprintf("%q holds too many files, so the rest are not in the archive", extra))
			return fs.SkipAll
		case err != nil:
			rec.leaveOut(source, errUnreadable)
		case e.IsDir():
			rec.Members = append(rec.Members, member{Name: name + "/"})
		default:
			return t.addFile(ctx, rec, name, folder, source, spool)
		}
		return nil
	})
}

// madeByTrial is false for what came with the bundle, and for the device by which an overlay marks a removed file.
func (t trial) madeByTrial(name string, e fs.DirEntry) bool {
	info, err := e.Info()
	return err != nil || info.Mode()&fs.ModeCharDevice == 0 && !t.inherited(name, info)
}

func (t trial) addFile(ctx context.Context, rec *record, name string, folder *os.Root, source string, spool store) error {
	f, err := openOrdinary(folder, source)
	if err != nil {
		rec.leaveOut(source, err)
		return nil
	}
	defer f.Close()
	var content io.Reader = f
	finder := mask.Finder{Secrets: t.masks}
	switch {
	case len(t.masks) == 0:
	case isText(f):
		masked := maskStream(f, t.masks)
		defer masked.Close()
		content = masked
	default: // Masking would break its checksums. A release masks it, and an export leaves it out.
		content = io.TeeReader(f, &finder)
	}
	chunks, err := spool.appendContent(ctx, content)
	rec.Members = append(rec.Members, member{name, chunks, finder.Found})
	return err
}

// isText goes by the first bytes, as Git does.
func isText(f *os.File) bool {
	head := make([]byte, 8000)
	n, _ := f.ReadAt(head, 0)
	return bytes.IndexByte(head[:n], 0) < 0
}

func maskStream(src io.Reader, secrets mask.Secrets) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		masked := secrets.Writer(w)
		_, err := io.Copy(masked, src)
		w.CloseWithError(errors.Join(err, masked.Close()))
	}()
	return r
}

func (r *record) leaveOut(source string, why error) {
	if len(r.Warnings) < maxWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%q %v, so it is not in the archive", source, why))
	}
}

// These follow a file's name.
var (
	errMissing     = errors.New("was not written")
	errNotOrdinary = errors.New("is a link or a special file")
	errUnreadable  = errors.New("cannot be read")
)

// openOrdinary opens a file that a trial made. The console can read what the
// trial cannot, so it follows no link out of the folder, and opens no pipe.
func openOrdinary(folder *os.Root, name string) (*os.File, error) {
	info, err := folder.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errMissing
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, errNotOrdinary
	}
	f, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errUnreadable
	}
	return f, nil
}
