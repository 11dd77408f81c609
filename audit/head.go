package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
)

// headSize is the head file's fixed length. It fits one disk sector, so a crash
// cannot tear it, and it can be overwritten in place.
const headSize = 320

var (
	errNoHead  = errors.New(HeadFileName + " is missing, so records may have been cut from the end")
	errBadHead = errors.New(HeadFileName + " was changed, or belongs to another vault")
)

// Head names a record, and through its MAC all records before it.
type Head struct {
	Seq uint64 `json:"seq"`
	MAC string `json:"last"` // empty if there is no record
}

func (h Head) link() link {
	if h.Seq == 0 {
		return link{mac: firstLabel}
	}
	return link{h.Seq, label(h.MAC)}
}

func (k link) head() Head {
	if k.seq == 0 {
		return Head{}
	}
	return Head{k.seq, string(k.mac[:])}
}

// headState is the head file's content. It is written after each sync of the
// log, so it is never ahead of the log; a crash may leave it behind.
type headState struct {
	Head
	Size       int64  `json:"size"` // the log's length, up to the end of that record
	Generation uint64 `json:"state"`
	Closed     bool   `json:"closed"` // the writer exited cleanly, and none has started since
}

func (h headState) encode(s *signer) []byte {
	text, _ := s.appendLine(make([]byte, 0, headSize), headLabel, &h)
	return append(text, bytes.Repeat([]byte(" "), headSize-len(text))...)
}

// readHead returns the head of the log in dir, if its MAC is valid.
func readHead(dir string, s *signer) (h headState, err error) {
	// A read that races with a live writer may see parts of two heads.
	for range 3 {
		if h, err = readHeadOnce(dir, s); !errors.Is(err, errBadHead) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return h, err
}

func readHeadOnce(dir string, s *signer) (h headState, err error) {
	f, _, err := openRegular(filepath.Join(dir, HeadFileName), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return h, errNoHead
	} else if err != nil {
		return h, fmt.Errorf("reading the head: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, headSize))
	if err != nil {
		return h, fmt.Errorf("reading the head: %w", err)
	}
	text = bytes.TrimRight(text, " ")
	if l, ok := splitLine(text); !ok || !s.verify(headLabel, l) {
		return h, errBadHead
	}
	err = json.Unmarshal(text, &h)
	return h, err
}
