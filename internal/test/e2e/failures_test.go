package e2e

import (
	"regexp"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
)

// longName leaves no space for anything else on a line of 80 columns.
const longName = "a sweep over the learning rate and the batch size, second try"

const commonestError = "ValueError: the batch size must divide the samples"

// failingProgram fails two of its trials. The seventh, if there is one, does not end.
const failingProgram = rig.Program + `if x in (2, 3):
    raise ValueError("the batch size must divide the samples")
if x == 7:
    import time; time.sleep(50)
`

// manifestOf is rig.Manifest with so many trials.
func manifestOf(trials string) string {
	return strings.Replace(rig.Manifest, "max: 3", "max: "+trials, 1)
}

// wantFailures waits for the screen that has the given text, with the counts and the whole error on it.
func (s session) wantFailures(screen string) {
	s.WaitUntil("the failures beside "+screen, func(text string) bool {
		return strings.Contains(text, screen) && strings.Contains(text, "4 passed, 2 failed") &&
			regexp.MustCompile(`(failed:|Commonest error) +`+commonestError).MatchString(text)
	})
}

func TestFailuresShowWhileTheRunGoesOn(t *testing.T) {
	s := newSessionOf(t, manifestOf("7"), failingProgram)
	s.agent.Start(`"name":"` + longName + `"`)
	s.wantFailures("Audit stream")
	s.Press("2")
	s.wantFailures("● running")
	s.Press("enter")
	s.wantFailures("Trials, ")
	s.Press("l")
	s.wantFailures("Log of")
}

func TestFailuresShowAfterTheRunAndOneTokenReleasesTheErrors(t *testing.T) {
	s := newSessionOf(t, manifestOf("6"), failingProgram)
	job, id := s.held(longName, "to see why")
	if job.Status != "COMPLETED" {
		t.Errorf("the agent was shown %s", job.Status)
	}
	s.wantFailures("agent says ┃ to see why")
	s.Press("2")
	s.wantFailures("! completed")
	s.Press("l")
	s.wantFailures("your own copy")
	s.Press("esc", "1", "enter")
	s.wantFailures("E add error lines")
	if transcript := s.agent.Transcript(); strings.Contains(transcript, "ValueError") || strings.Contains(transcript, "failed") {
		t.Errorf("the agent knew before the release:\n%s", transcript)
	}

	s.Press("E")
	s.WaitMatch(`failed\s+trials'\s+error\s+lines`)
	s.Confirm()
	table, errorLines, _ := strings.Cut(s.agent.Read(id).Content, "\n# Errors\n")
	if table != "Experiment Run,square,x,Trial Status\n0,1,1,passed\n1,,2,failed\n2,,3,failed\n3,16,4,passed\n4,25,5,passed\n5,36,6,passed\n" {
		t.Errorf("the results are:\n%s", table)
	}
	contains(t, errorLines, "# 2 trials (Experiment Run 1, 2): ", commonestError)
}
