package view

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
)

// Facts is what one pass over an artifact or a view finds. It holds no content.
type Facts struct {
	Kind   Kind  `json:"kind,omitzero"`
	Bytes  int64 `json:"bytes"`
	Rows   int64 `json:"rows"`   // a table's rows, a text's lines, an archive's members
	Tokens int64 `json:"tokens"` // an estimate; for an archive, of its list of members

	Binary  bool `json:"binary,omitzero"`
	NotUTF8 bool `json:"not_utf8,omitzero"`
	Secret  bool `json:"secret,omitzero"` // some text looks like one
	Hidden  bool `json:"hidden,omitzero"`

	Unreadable  string `json:"unreadable,omitzero"` // why it is not the table or archive that it should be
	Ragged      int64  `json:"ragged,omitzero"`
	Unpacked    int64  `json:"unpacked,omitzero"` // an archive's members' bytes
	UnsafeNames int64  `json:"unsafe_names,omitzero"`
}

// Inspect reads an artifact once. A malformed one is no error: Facts says what is wrong with it.
func Inspect(ctx context.Context, src Source) (Facts, error) {
	if src.Kind == Archive {
		return inspectArchive(ctx, src)
	}
	scan := &scanner{secrets: src.Secrets}
	in := bufio.NewReader(io.TeeReader(stream(ctx, src.Data), scan))
	var table Facts
	if src.Kind.IsTable() {
		if err := table.countRows(in); errors.Is(err, ErrNotTable) {
			table.Unreadable = err.Error()
		} else if err != nil {
			return Facts{}, err
		}
	}
	if err := copyBlocks(io.Discard, in); err != nil {
		return Facts{}, err
	}
	f := scan.finish()
	f.Kind, f.Ragged, f.Unreadable = src.Kind, table.Ragged, table.Unreadable
	if src.Kind.IsTable() && f.Unreadable == "" {
		f.Rows = table.Rows
	}
	return f, nil
}

func (f *Facts) countRows(in *bufio.Reader) error {
	rows, err := newRowReader(in)
	if err != nil {
		return err
	}
	return rows.each(func(cells []string) error {
		if f.Rows++; len(cells) != len(rows.columns) {
			f.Ragged++
		}
		return nil
	})
}

// inspectArchive reads the directory, and a bounded sample of the members for
// secrets. A member is read whole when it is chosen.
func inspectArchive(ctx context.Context, src Source) (Facts, error) {
	z, unreadable := OpenZip(src.Data, src.Secrets)
	if unreadable != nil {
		return Facts{Kind: Archive, Bytes: src.Data.Size(), Unreadable: unreadable.Error()}, ctx.Err()
	}
	f, err := src.Measure(ctx, z.listing(), Spec{})
	f.Kind, f.Bytes, f.Rows = Archive, src.Data.Size(), int64(len(z.Members))
	for _, m := range z.Members {
		f.Unpacked = min(f.Unpacked+m.Size, unlimited)
		f.Hidden = f.Hidden || hasHidden([]byte(m.file.Name))
		if m.Unsafe {
			f.UnsafeNames++
		}
	}
	f.Secret = f.Secret || z.sampleHoldsSecret(ctx)
	return f, cmp.Or(err, ctx.Err())
}

// Measure returns the facts of a view cut from text, which s.Text gave,
// or the error that Render would return. Rows counts its lines.
func (s Source) Measure(ctx context.Context, text *io.SectionReader, spec Spec) (Facts, error) {
	var scan scanner
	err := s.render(ctx, &scan, text, spec)
	return scan.finish(), err
}
