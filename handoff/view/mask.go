package view

import (
	"io"

	"glados-agent/keys/mask"
)

type maskedReader struct {
	mask.Secrets
	data *io.SectionReader
}

func masked(data *io.SectionReader, secrets []string) *io.SectionReader {
	return io.NewSectionReader(maskedReader{secrets, data}, 0, data.Size())
}

// ReadAt is only called through a SectionReader, which keeps it within bounds.
func (r maskedReader) ReadAt(p []byte, off int64) (int, error) {
	reach := int64(r.Reach())
	around, err := ReadRange(r.data, off-reach, off+int64(len(p))+reach)
	if err != nil {
		return 0, err
	}
	return copy(p, r.Apply(around)[min(off, reach):]), nil
}
