package invariants

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// The markers. A zip hides its members' content from a search but not their
// names, so an unsealed bundle or archive shows by the last two.
var (
	inProgram   = testkit.NewNeedle("program")
	inConstants = testkit.NewNeedle("constant")
	inResults   = testkit.NewNeedle("results")
	inLogs      = testkit.NewNeedle("logs")
	inErrors    = testkit.Needle(stocktest.Marker)
	inPanics    = testkit.NewNeedle("panic")
	inBundle    = testkit.NewNeedle("file")
	inArchive   = testkit.Needle("configFiles/0.ini")
)

func (b *backend) markers() []testkit.Needle {
	return []testkit.Needle{b.token, inProgram, inConstants, inResults, inLogs, inErrors, inPanics, inBundle, inArchive}
}

// markedSource writes an experiment that holds its markers, and quotes the token in all that it gives.
func (b *backend) markedSource(t *testing.T) string {
	source := rig.Source(t, rig.Manifest+fmt.Sprintf("dumbTextArea: \"constant = %s\"\n", inConstants), fmt.Sprintf(`#!/usr/bin/env python3
# %[1]s
print("%[2]s %[4]s")
open("out.csv", "w").write("value,quoted\n" + "%[3]s" * 150 + ", %[4]s \n")
`, inProgram, inLogs, inResults, b.token))
	writeFile(t, filepath.Join(source, string(inBundle)), "data")
	return source
}

// assertAbsent fails the test for each marker that the text holds.
func assertAbsent(t *testing.T, place, text string, markers ...testkit.Needle) {
	t.Helper()
	for _, marker := range markers {
		if marker.In([]byte(text)) {
			t.Errorf("%s is in %s:\n%.3000s", marker, place, text)
		}
	}
}

// checkNoLeaks searches every place that may never hold a marker, released or not.
func (s *testEnv) checkNoLeaks() {
	s.t.Helper()
	assertAbsent(s.t, "stderr", s.stderr.String(), s.markers()...)
	assertAbsent(s.t, "the server's stderr", s.backend.stderr.String(), s.markers()...)
	assertAbsent(s.t, "the remote audit log", s.remoteLog(), s.markers()...)
	for _, dir := range []string{string(s.Dir), s.scratch} {
		if paths := testkit.Search(s.t, dir, s.markers()...); paths != nil {
			s.t.Errorf("these files hold a marker: %s", paths)
		}
	}
}

func (s *testEnv) remoteLog() string {
	if s.deployment == nil {
		return ""
	}
	all := s.deployment.Records("")
	if len(all) == 0 {
		s.t.Error("the remote audit log is empty")
	}
	data, err := json.Marshal(all)
	must(s.t, err)
	return string(data)
}

// checkNoSizeOrHash searches the logs and stderr for the content's size and unkeyed hashes.
func (s *testEnv) checkNoSizeOrHash(content string) {
	s.t.Helper()
	data := []byte(content)
	md5Sum, sha1Sum, sha256Sum, sha512Sum := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data), sha512.Sum512(data)
	text := strings.Join([]string{readFile(s.t, logPath(s.Dir)), s.remoteLog(), s.stderr.String(), s.backend.stderr.String()}, "\n")
	for _, sum := range [][]byte{md5Sum[:], sha1Sum[:], sha256Sum[:], sha512Sum[:]} {
		assertAbsent(s.t, "the logs, as a hash", text, testkit.Needle(sum[:12]))
	}
	durations := regexp.MustCompile(`"review_ms":\d+|\d+\.\d+`)
	if size := regexp.MustCompile(fmt.Sprintf(`.*\b%d\b.*`, len(content))).FindString(durations.ReplaceAllString(text, "")); size != "" {
		s.t.Errorf("the logs hold the size %d: %.1000s", len(content), size)
	}
}
