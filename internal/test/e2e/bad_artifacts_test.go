package e2e

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
)

func zipOf(t *testing.T, name string, content []byte) string {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	member, err := w.Create(name)
	must(t, err)
	_, err = member.Write(content)
	must(t, err)
	must(t, w.Close())
	return data.String()
}

func TestBadArtifactsAreReviewedOrRefusedWithTheCause(t *testing.T) {
	s, stock := onStock(t, rig.Source(t, rig.Manifest, rig.Program))

	for _, c := range []struct {
		name       string
		kind       glados.Kind
		data       string
		shown      string // in the review
		releasable bool
	}{
		{"ragged", glados.Results, "a,x\n1\n2,2,2\n3,3\n", "ragged", true},
		{"latin-1", glados.Results, "caf\xe9,x\n1,1\n", "cannot be released: line 1 of this view is not UTF-8", false},
		{"long", glados.Results, "a\n" + strings.Repeat("y", 10<<20), "a row is longer than 1 MiB", true},
		{"wide", glados.Results, strings.Repeat("c,", 1999) + "x\n" + strings.Repeat("1,", 1999) + "1\n", "row 1/1", true},
		{"empty", glados.Results, "", "It is empty", true},
		{"bomb", glados.Archive, zipOf(t, "zeros", make([]byte, 100<<20)), "zip bomb?", true},
		{"escaping", glados.Archive, zipOf(t, "../\x1b[2J", nil), "unsafe name: ../␛[2J", true},
		{"no zip", glados.Archive, "text", "cannot be released: not readable as an archive", false},
	} {
		stock.Supply(stocktest.Outputs{c.kind: stocktest.Bytes(c.data)})
		job := s.agent.Start(`"name":"` + c.name + `"`)
		stock.Settle()
		s.agent.Must("get_experiment", `{"experiment_id":"`+job.ExperimentID+`"}`, nil)
		id := s.agent.Request(job.ExperimentID, string(c.kind), "")
		s.WaitMatch(`▸ artifact .* ! warning: `)
		s.Press("enter")
		s.WaitFor("r releases")
		s.WaitFor(c.shown)
		if c.releasable {
			s.Confirm()
		} else {
			s.Press("r")
			s.WaitMatch(`(?m)^✗ `)
			if state := s.agent.Read(id).State; state != "held" {
				t.Errorf("%s is %s", c.name, state)
			}
			s.Type("d\r")
		}
		s.WaitFor("Nothing waits")
	}
}
