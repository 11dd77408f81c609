package audit

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A line, in the log and in the head alike, is
//
//	{"v":1,"seq":N,…,"mac":"<64 hex digits>"}\n
//
// Its body is all that comes before macField. The fixed ends let the chain be
// checked on the very bytes, with no JSON decoding.
const (
	versionField = `{"v":1,`
	lineStart    = versionField + `"seq":`
	followsField = `,"follows":"`
	macField     = `,"mac":"`
	lineEnd      = "\"}\n"

	// maxLine bounds a line. It holds a record whose every text is escaped in full.
	maxLine = 64 << 10
)

// digest is a MAC as it is written, in hex.
type digest [2 * sha256.Size]byte

// A record's MAC covers the MAC before it. These take its place for the first record
// and for the head; as neither is hex, no line can pass for another kind.
var (
	firstLabel = label("glados-agent audit log v1")
	headLabel  = label("glados-agent audit head v1")
)

// label pads text to the length of a digest.
func label(text string) (d digest) {
	copy(d[:], text+strings.Repeat(" ", len(d)))
	return d
}

// link is a place in the chain.
type link struct {
	seq uint64
	mac digest
}

// signer makes and checks lines. It is not safe for concurrent use.
type signer struct {
	hmac hash.Hash
	sum  []byte
	prev digest
	text bytes.Buffer
}

func newSigner(key []byte) *signer { return &signer{hmac: hmac.New(sha256.New, key)} }

func (s *signer) sign(prev digest, body []byte) (mac digest) {
	s.prev = prev // a field, so that it does not escape to the heap on each call
	s.hmac.Reset()
	s.hmac.Write(s.prev[:])
	s.hmac.Write(body)
	s.sum = s.hmac.Sum(s.sum[:0])
	hex.Encode(mac[:], s.sum)
	return mac
}

func (s *signer) verify(prev digest, l line) bool {
	mac := s.sign(prev, l.body)
	return hmac.Equal(mac[:], l.mac[:])
}

// appendLine appends the line for a *Record with no MAC, or a *headState.
func (s *signer) appendLine(dst []byte, prev digest, value any) ([]byte, digest) {
	s.text.Reset()
	// Only a time outside the years 0 to 9999 could fail to encode.
	_ = json.MarshalWrite(&s.text, value, jsontext.AllowInvalidUTF8(true))
	members := s.text.Bytes()[1 : s.text.Len()-1]

	start := len(dst)
	dst = append(append(dst, versionField...), members...)
	mac := s.sign(prev, dst[start:])
	return append(append(append(dst, macField...), mac[:]...), lineEnd...), mac
}

// line is what a line claims, before its MAC is checked.
type line struct {
	link
	body []byte
}

func splitLine(text []byte) (l line, ok bool) {
	if l.body, l.mac, ok = cutDigest(text, macField, lineEnd); !ok {
		return l, false
	}
	rest, ok := bytes.CutPrefix(l.body, []byte(lineStart))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	seq, err := strconv.ParseUint(string(digits), 10, 64)
	l.seq = seq
	return l, ok && err == nil
}

// follows returns the line's Follows, if it is a report of tampering.
func (l line) follows() (digest, bool) {
	_, mac, ok := cutDigest(l.body, followsField, `"`)
	return mac, ok
}

// cutDigest takes a digest between opening and closing off the end of text.
func cutDigest(text []byte, opening, closing string) (rest []byte, d digest, ok bool) {
	text, closed := bytes.CutSuffix(text, []byte(closing))
	if !closed || len(text) < len(d) {
		return nil, d, false
	}
	at := len(text) - len(d)
	rest, ok = bytes.CutSuffix(text[:at], []byte(opening))
	return rest, digest(text[at:]), ok
}

// decodeRecord reads a line of the log. It does not check the MAC.
func decodeRecord(text []byte) (r Record, ok bool) {
	if _, ok := splitLine(text); !ok || json.Unmarshal(text, &r) != nil {
		return Record{}, false
	}
	return r, true
}
