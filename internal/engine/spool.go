package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/keys"
)

// A spool is an experiment's output, as frames that are only ever appended:
//
//	kind (1 byte), length (4 bytes, big-endian), sealed content
//
// The seal binds the experiment, the offset and the kind. A trial is finished
// once its record is there, after the chunks that it names.
const (
	spoolSuffix = ".spool-v1"
	kindRecord  = 'R'
	kindChunk   = 'C'
	frameHeader = 5
	maxChunk    = 256 << 10
	maxFrame    = 64 << 20
)

// A trial's file names and stderr need not be UTF-8.
var recordOptions = jsontext.AllowInvalidUTF8(true)

// spools is the folder that holds them.
type spools struct {
	dir string
	box keys.Box
}

type spool struct {
	file *os.File
	id   string
	box  keys.Box
}

func (s spools) path(id string) string { return filepath.Join(s.dir, id+spoolSuffix) }

func (s spools) open(id string, flag int) (spool, error) {
	f, err := os.OpenFile(s.path(id), flag, 0o600)
	return spool{f, id, s.box}, err
}

// skim visits the records, as far as they can be read. It opens no chunk.
func (s spools) skim(id string, visit func(record)) {
	opened, err := s.open(id, os.O_RDONLY)
	if err != nil {
		return
	}
	defer opened.file.Close()
	_ = opened.scan(math.MaxInt64, false, func(_ int64, rec record) { visit(rec) }) // it fails at the end
}

func (s spool) label(kind byte, offset int64) string {
	return fmt.Sprintf("%s %c %d", s.id, kind, offset)
}

// readAt reports the file's end as damage, since a frame was expected there.
func (s spool) readAt(p []byte, offset int64) error {
	_, err := s.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return keys.ErrForged
	}
	return err
}

func (s spool) header(offset int64) (kind byte, length int64, err error) {
	var h [frameHeader]byte
	err = s.readAt(h[:], offset)
	if length = int64(binary.BigEndian.Uint32(h[1:])); length > maxFrame {
		return 0, 0, keys.ErrForged
	}
	return h[0], length, err
}

// frame opens the frame of that kind at offset.
func (s spool) frame(kind byte, offset int64) ([]byte, error) {
	found, content, _, err := s.frameAt(offset)
	if err == nil && found != kind {
		return nil, keys.ErrForged
	}
	return content, err
}

// frameAt opens the frame at offset, and says where the next one is.
func (s spool) frameAt(offset int64) (kind byte, content []byte, next int64, err error) {
	kind, length, err := s.header(offset)
	if err != nil {
		return 0, nil, 0, err
	}
	sealed := make([]byte, length)
	if err := s.readAt(sealed, offset+frameHeader); err != nil {
		return 0, nil, 0, err
	}
	content, err = s.box.Open(s.label(kind, offset), sealed)
	return kind, content, offset + frameHeader + length, err
}

// seal makes the frame that belongs at offset.
func (s spool) seal(kind byte, offset int64, content []byte) []byte {
	sealed := s.box.Seal(s.label(kind, offset), content)
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(sealed))), sealed...)
}

func (s spool) record(offset int64) (rec record, err error) {
	content, err := s.frame(kindRecord, offset)
	if err == nil && json.Unmarshal(content, &rec, recordOptions) != nil {
		err = keys.ErrForged // the decoder's error would quote the record
	}
	return rec, err
}

// scan visits the records before end, up to the first frame that is damaged.
// Unless it is to check the chunks too, it steps over them.
func (s spool) scan(end int64, checkChunks bool, visit func(offset int64, rec record)) error {
	return s.scanFrom(0, end, checkChunks, visit)
}

func (s spool) scanFrom(offset, end int64, checkChunks bool, visit func(offset int64, rec record)) error {
	for offset < end {
		kind, length, err := s.header(offset)
		var rec record
		switch {
		case err != nil:
		case kind != kindChunk:
			if rec, err = s.record(offset); err == nil {
				visit(offset, rec)
			}
		case checkChunks:
			_, err = s.frame(kindChunk, offset)
		}
		if err != nil {
			return err
		}
		offset += frameHeader + length
	}
	return nil
}
