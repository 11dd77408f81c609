package view

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Diff is how an artifact differs from an earlier one.
type Diff struct {
	Added, Removed, Changed int64
	Unit                    string     // what those count: row, line or member
	Method                  string     // how the two were matched
	Notes                   []string   // differences that the counts leave out, and limits of the comparison
	Lines                   []DiffLine // of texts and archives
	Table                   *TableDiff // of tables
}

// IsTable reports whether an artifact, or the named member of it, is meant to be CSV.
func (s Source) IsTable(member string) bool {
	return s.Kind.IsTable() || strings.EqualFold(path.Ext(member), ".csv")
}

// Compare diffs two artifacts of one kind or, if member is given, that member of two archives.
func Compare(ctx context.Context, before, after Source, member string) (*Diff, error) {
	before.Secrets = slices.Concat(before.Secrets, after.Secrets)
	if after.Kind == Archive && member == "" {
		return compareArchives(before, after)
	}
	old, err := before.Text(ctx, member)
	if err != nil {
		return nil, errLastRelease(err)
	}
	fresh, err := after.Text(ctx, member)
	if err != nil {
		return nil, err
	}
	d := &Diff{Unit: "line", Method: "line by line, ignoring the times of log records"}
	if after.Kind == Curves {
		after.Parameters = []string{"trial", "step", "metric"} // these identify a row
	}
	if after.IsTable(member) {
		table, err := compareTables(ctx, old, fresh, after)
		if !errors.Is(err, ErrNotTable) {
			return table, err
		}
		d.Method = "line by line, since one of the two is " + err.Error()
	}
	return d, d.compareLines(ctx, old, fresh)
}

func errLastRelease(err error) error { return fmt.Errorf("in the last release: %w", err) }

// compareArchives goes by sizes and checksums, so that nothing is unpacked.
func compareArchives(before, after Source) (*Diff, error) {
	old, err := OpenZip(before.Data, before.Secrets)
	if err != nil {
		return nil, errLastRelease(err)
	}
	fresh, err := OpenZip(after.Data, after.Secrets)
	if err != nil {
		return nil, err
	}
	d := &Diff{Unit: "member", Method: "by name, size and checksum; open a member for its own diff"}
	for _, pair := range pairMembers(old, fresh) {
		if op := pair.op(); op != Same {
			d.Lines = append(d.Lines, DiffLine{op, pair.String()})
			d.count(op)
		}
	}
	return d, nil
}

func (d *Diff) count(op Op) {
	switch op {
	case Added:
		d.Added++
	case Removed:
		d.Removed++
	case Changed:
		d.Changed++
	}
}
