package view

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"glados-agent/keys/mask"
)

// maxUnpackBytes bounds the files that one SourceDiff shows line by line.
const maxUnpackBytes = 64 << 20

// SourceDiff compares two bundles: each file that differs, under a Heading, with
// its changed lines. With no earlier bundle every file is new. Files are compared
// by content, since a zip's checksums can be made to collide.
func SourceDiff(ctx context.Context, before, after *io.SectionReader) ([]DiffLine, error) {
	old := &Zip{}
	fresh, err := OpenZip(after, nil)
	if err == nil && before != nil {
		old, err = OpenZip(before, nil)
	}
	if err != nil {
		return nil, err
	}
	var out []DiffLine
	budget := int64(maxUnpackBytes)
	for _, pair := range pairMembers(old, fresh) {
		same, err := pair.sameContent(ctx)
		if err != nil {
			return nil, err
		}
		if same {
			continue
		}
		out = append(out, DiffLine{Heading, pair.String()})
		size := pair.before.Size + pair.after.Size
		if size > min(budget, maxDiffBytes) || len(out) > maxDiffLines {
			out = append(out, DiffLine{Note, "not shown: too large"})
			continue
		}
		budget -= size
		lines, err := pair.diff(ctx)
		if err != nil {
			return nil, err
		}
		out = append(out, lines...)
	}
	return out, nil
}

// memberPair is the members of one name in two archives. An absent one is zero.
type memberPair struct{ before, after Member }

func pairMembers(before, after *Zip) []memberPair {
	var pairs []memberPair
	for old, fresh := before.Members, after.Members; len(old)+len(fresh) > 0; {
		var p memberPair
		order := len(fresh) - len(old)
		if len(old) > 0 && len(fresh) > 0 {
			order = compareNames(old[0].Name, fresh[0].Name)
		}
		if order <= 0 {
			p.before, old = old[0], old[1:]
		}
		if order >= 0 {
			p.after, fresh = fresh[0], fresh[1:]
		}
		pairs = append(pairs, p)
	}
	return pairs
}

func (p memberPair) op() Op {
	switch {
	case p.before.file == nil:
		return Added
	case p.after.file == nil:
		return Removed
	case p.before.Size != p.after.Size || p.before.file.CRC32 != p.after.file.CRC32:
		return Changed
	}
	return Same
}

func (p memberPair) String() string {
	switch p.op() {
	case Added:
		return fmt.Sprintf("%s (new, %s)", p.after.Name, Size(p.after.Size))
	case Removed:
		return p.before.Name + " (removed)"
	}
	return fmt.Sprintf("%s (changed, %s → %s)", p.after.Name, Size(p.before.Size), Size(p.after.Size))
}

func (p memberPair) sameContent(ctx context.Context) (bool, error) {
	if p.op() != Same {
		return false, nil
	}
	a, b := sha256.New(), sha256.New()
	err := errors.Join(p.before.unpack(ctx, a, unlimited), p.after.unpack(ctx, b, unlimited))
	return bytes.Equal(a.Sum(nil), b.Sum(nil)), err
}

func (p memberPair) diff(ctx context.Context) ([]DiffLine, error) {
	var sides [2][]string
	for i, m := range []Member{p.before, p.after} {
		var content bytes.Buffer
		if m.file != nil {
			if err := m.unpack(ctx, &content, maxDiffBytes+1); err != nil {
				return nil, err
			}
		}
		if slices.Contains(content.Bytes(), 0) {
			return []DiffLine{{Note, "not shown: binary"}}, nil
		}
		if bytes.Count(content.Bytes(), newline) > maxDiffLines {
			return []DiffLine{{Note, "not shown: too many lines"}}, nil
		}
		for line := range bytes.Lines(mask.Secrets{}.Apply(content.Bytes())) {
			sides[i] = append(sides[i], string(bytes.TrimSuffix(line, newline)))
		}
	}
	return diffLines(sides[0], sides[1]), nil
}
