package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/keys/mask"
)

// The folders that Export makes.
const (
	CodeFolder   = "code"
	TrialsFolder = "trials"
)

// ErrCodeGone means that the program is no longer stored, as can be so of an experiment of the first release.
var ErrCodeGone = errors.New("the code that it ran is no longer stored")

// ExportCode unpacks the bundle into dir, and links to it what its trials read in place.
func (s *Snapshot) ExportCode(dir string, access Access) error {
	blob, err := s.engine.programs.Open(s.row.FileID)
	if errors.Is(err, os.ErrNotExist) {
		return ErrCodeGone
	} else if err != nil {
		return err
	}
	defer blob.Close()
	code := filepath.Join(dir, CodeFolder)
	if _, err := unzip(blob.SectionReader, code, math.MaxInt64); err != nil {
		return err
	}
	const home = ".home" // a trial that is run by hand has the real one
	links := planLinks(access, interpreter{}, []string{realPath(string(s.engine.config.Home))}, home)
	links.inside = slices.DeleteFunc(links.inside, func(l sandbox.Link) bool { return strings.HasPrefix(l.Path, home+"/") })
	_, insideErr := makeLinks(code, "", links.inside)
	_, outsideErr := makeLinks(dir, up, links.outside)
	return errors.Join(insideErr, outsideErr)
}

// ExportTrials gives each finished trial a folder, with what it printed and kept, and a script that runs it again.
// Of the secrets and variables in access, it writes only the names. It leaves out, and lists, the binary files that hold one.
func (s *Snapshot) ExportTrials(ctx context.Context, dir *os.Root, access Access) (leftOut []string, err error) {
	err = s.each(func(rec record) error {
		rec.Members = slices.DeleteFunc(rec.Members, func(m member) bool {
			if m.Unmasked {
				leftOut = append(leftOut, m.Name)
			}
			return m.Unmasked
		})
		folder := fmt.Sprint(TrialsFolder, "/", rec.Trial)
		if err := errors.Join(ctx.Err(), dir.MkdirAll(folder, 0o700)); err != nil {
			return err
		}
		own, err := dir.OpenRoot(folder) // the trial chose its files' names
		if err != nil {
			return err
		}
		defer own.Close()
		return s.exportTrial(own, rec, access)
	})
	return leftOut, err
}

func (s *Snapshot) exportTrial(dir *os.Root, rec record, access Access) error {
	files, err := replayFiles(s.manifest, trialOf(s.manifest, rec), access)
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := WriteNew(dir, f.name, f.mode, func(w io.Writer) error { _, err := w.Write(f.content); return err }); err != nil {
			return err
		}
	}
	for i, m := range rec.Members {
		name, masks := path.Join("files", strings.TrimPrefix(m.Name, fmt.Sprintf("trial%d/", rec.Trial))), mask.Secrets(nil)
		if i == 0 { // see collect
			name, masks = "output.txt", access.Values()
		}
		if strings.HasSuffix(m.Name, "/") {
			err = dir.MkdirAll(name, 0o700)
		} else if err = dir.MkdirAll(path.Dir(name), 0o700); err == nil {
			err = WriteNew(dir, name, 0o600, func(w io.Writer) error { return s.copyMasked(w, m, masks) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) copyMasked(w io.Writer, m member, masks mask.Secrets) error {
	if len(masks) == 0 {
		return s.copyMember(w, m)
	}
	masked := masks.Writer(w)
	return errors.Join(s.copyMember(masked, m), masked.Close())
}

// WriteNew makes a file, and fails if there is one already.
func WriteNew(dir *os.Root, name string, mode os.FileMode, write func(io.Writer) error) error {
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(f)
	return errors.Join(write(buffered), buffered.Flush(), f.Close())
}

// Values lists the values of ${envvar:NAME}. The short ones are not masked in what a trial leaves: see minMaskedEnvVar.
func (a Access) Values() (parts mask.Secrets) {
	for _, value := range a.EnvVars {
		parts = append(parts, mask.Lines(value.Reveal())...)
	}
	return parts
}
