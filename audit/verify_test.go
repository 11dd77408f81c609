package audit

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func lines(edit func([]string) []string) func(site) { return func(s site) { s.editLines(edit) } }

// tamperings each damage a closed log of six records.
var tamperings = map[string]struct {
	tamper func(site)
	line   int64
	words  string
}{
	"edit": {lines(func(l []string) []string {
		l[2] = strings.Replace(l[2], "success", "failure", 1)
		return l
	}), 3, "record 3 was changed"},
	"drop":          {lines(func(l []string) []string { return slices.Delete(l, 2, 3) }), 3, "record 3 is missing"},
	"drop first":    {lines(func(l []string) []string { return l[2:] }), 1, "records 1 to 2 are missing"},
	"repeat":        {lines(func(l []string) []string { return slices.Insert(l, 3, l[2]) }), 4, "record 3 is repeated"},
	"repeat last":   {lines(func(l []string) []string { return append(l, l[5]) }), 7, "record 6 is repeated"},
	"reorder":       {lines(func(l []string) []string { l[1], l[2] = l[2], l[1]; return l }), 2, "record 2 is missing or out of order"},
	"blank line":    {lines(func(l []string) []string { return slices.Insert(l, 1, "\n") }), 2, "not an audit record"},
	"huge line":     {lines(func(l []string) []string { return append(l, strings.Repeat("x", 3*maxLine+5)) }), 7, "not an audit record"},
	"truncate":      {lines(func(l []string) []string { return l[:4] }), 5, "records 5 to 6 are missing"},
	"empty":         {lines(func([]string) []string { return nil }), 1, "records 1 to 6 are missing"},
	"cut last line": {lines(func(l []string) []string { l[5] = l[5][:40]; return l }), 6, "record"},
	"delete log":    {func(s site) { must(s, os.Remove(s.log)) }, 1, "records 1 to 6 are missing"},
	"delete head":   {func(s site) { must(s, os.Remove(s.head)) }, 7, HeadFileName + " is missing"},
	"edit head": {func(s site) {
		s.write(s.head, bytes.Replace(s.read(s.head), []byte(`"seq":6`), []byte(`"seq":5`), 1))
	}, 7, HeadFileName + " was changed"},
	"record as head": {func(s site) { s.write(s.head, bytes.SplitAfter(s.read(s.log), []byte("\n"))[0]) }, 7, HeadFileName + " was changed"},
	"old head": {func(s site) {
		old, l := s.read(s.head), s.open(Options{})
		must(s, l.Commit(sample(7)))
		must(s, l.Close())
		s.write(s.head, old)
	}, 8, "an old head was put back"},
	"another log": {func(s site) { s.write(s.log, s.read(newSite(s.TB, 6).log)) }, 7, ""},
}

func TestTamperingIsNamedAndStaysVisible(t *testing.T) {
	for name, c := range tamperings {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 6)
			c.tamper(s)
			s.wantFault(c.line, c.words)

			l := s.open(Options{})
			if found := l.Found(); found.Tampered == nil || found.New {
				t.Errorf("found %+v", found)
			}
			must(t, l.Commit(sample(99)))
			must(t, l.Close())
			if report := s.wantFault(c.line, c.words); report.Head != l.Head() || l.Head().Seq < 8 {
				t.Errorf("the chain did not go on to %+v: %+v", l.Head(), report)
			}
			must(t, s.open(Options{}).Found().Tampered) // it is reported once
		})
	}
}

func TestOldDamageDoesNotHideNew(t *testing.T) {
	s := newSite(t, 6)
	must(t, os.Remove(s.head))
	l := s.open(Options{})
	must(t, l.Commit(sample(8)))
	must(t, l.Close())
	s.editLines(func(l []string) []string { return l[:7] })
	if report := s.wantFault(7, "reports tampering"); report.FaultCount != 2 || report.Faults[1].Seq != 8 {
		t.Errorf("faults %+v", report.Faults)
	}
	if s.open(Options{}).Found().Tampered == nil {
		t.Error("Open missed the truncation")
	}
}

func TestOpenNoticesAnEarlyRecordDropped(t *testing.T) {
	s := newSite(t, 2*maxRecent)
	s.editLines(func(l []string) []string { return slices.Delete(l, 4, 5) })
	if s.open(Options{}).Found().Tampered == nil {
		t.Error("Open missed it")
	}
	s.wantFault(5, "record 5 is missing")
}

func TestForeignFileIsKeptAside(t *testing.T) {
	target := filepath.Join(t.TempDir(), "precious")
	for name, replace := range map[string]func(path string) error{
		"text":   func(path string) error { return os.WriteFile(path, []byte("foreign\n"), 0o600) },
		"folder": func(path string) error { return os.Mkdir(path, 0o700) },
		"link":   func(path string) error { return os.Symlink(target, path) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 3)
			must(t, errors.Join(os.Remove(s.log), replace(s.log), os.Remove(s.head), replace(s.head)))
			l := s.open(Options{})
			must(t, l.Commit(sample(1)))
			aside, _ := filepath.Glob(s.log + ".aside-*")
			if _, err := os.Stat(target); err == nil || len(aside) != 1 || l.Found().Tampered == nil {
				t.Fatalf("target: %v, aside %v, found %+v", err, aside, l.Found())
			}
			s.wantFault(1, filepath.Base(aside[0]))
		})
	}
}

func TestEveryFlippedByteIsPlaced(t *testing.T) {
	s := newSite(t, 3)
	for _, path := range []string{s.log, s.head} {
		whole := s.read(path)
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		for i, b := range whole {
			must(t, realDisk{}.WriteAt(f, []byte{b ^ 1}, int64(i)))
			line := int64(4)
			if path == s.log {
				line = int64(1 + bytes.Count(whole[:i], []byte("\n")))
			}
			s.wantFault(line, "")
			must(t, realDisk{}.WriteAt(f, []byte{b}, int64(i)))
		}
		must(t, f.Close())
	}
	s.wantWhole()
}

func TestVerifyRefusals(t *testing.T) {
	s := newSite(t, 50)
	if report, err := Verify(t.Context(), s.dir, []byte("another key")); err == nil || report.Records != 0 || len(report.Faults) != maxFaults {
		t.Errorf("with another key: %+v, %v", report, err)
	}
	if _, err := Verify(t.Context(), t.TempDir(), testKey); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no log: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Verify(ctx, s.dir, testKey); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

// FuzzLines splices bytes into a log. No whole line may change unseen, and the
// log must still open, take a record and read back.
func FuzzLines(f *testing.F) {
	seed := newSite(f, 3)
	whole, head := seed.read(seed.log), seed.read(seed.head)
	f.Add(uint16(0), uint16(0), []byte("\xef\xbb\xbf"))
	f.Add(uint16(13), uint16(1), []byte("18446744073709551615"))
	f.Add(uint16(len(whole)), uint16(0), whole[:200])
	f.Add(uint16(100), uint16(9999), []byte("\x00\r\n"))
	f.Fuzz(func(t *testing.T, at, cut uint16, text []byte) {
		start := min(int(at), len(whole))
		changed := slices.Concat(whole[:start], text, whole[min(start+int(cut), len(whole)):])
		s := site{TB: t, dir: t.TempDir()}
		s.write(filepath.Join(s.dir, FileName), changed)
		s.write(filepath.Join(s.dir, HeadFileName), head)
		rest, kept := bytes.CutPrefix(changed, whole)
		harmless := kept && !bytes.Contains(rest, []byte("\n")) && len(rest) < maxLine

		_, before := Verify(t.Context(), s.dir, testKey)
		l := s.open(Options{Disk: &faultyDisk{}})
		must(t, l.Commit(sample(77)))
		_, after := Verify(t.Context(), s.dir, testKey)
		if (before == nil) != harmless || (after == nil) != harmless || len(s.records(Filter{Text: l.Recent(1)[0].EventID})) != 1 {
			t.Fatalf("harmless %v, but Verify said %v and then %v", harmless, before, after)
		}
	})
}
