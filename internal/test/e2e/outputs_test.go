package e2e

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestATemplateValueIsReleasedOnlyWhenAdded(t *testing.T) {
	password := testkit.NewNeedle("pw")
	s := newSessionOf(t, manifestOf("6")+`dumbTextArea: "db_password = `+string(password)+`"`, rig.Program)
	job := s.agent.Run(`"name":"first"`)
	// request returns once a new artifact waits, with its review open if review is set.
	request := func(review bool) string {
		id := s.agent.Request(job.ExperimentID, "results", "")
		s.WaitFor("▸ artifact")
		if review {
			s.Press("enter")
			s.WaitFor("row 1/6")
		}
		return id
	}
	wantReleased := func(id, want string) {
		t.Helper()
		s.Confirm()
		s.WaitFor("Nothing waits")
		if got := s.agent.Read(id).Content; got != want {
			t.Fatalf("released:\n%s\nwant:\n%s", got, want)
		}
	}
	const bestFive = "Experiment Run,square,x\n0,1,1\n1,4,2\n2,9,3\n3,16,4\n4,25,5\n"
	wantReleased(request(false), bestFive+"5,36,6\n")
	wantReleased(request(true), bestFive+"5,36,6\n")

	id := request(true)
	s.Press("s", "t", "ctrl+u", "5", "enter")
	s.WaitFor("first 5 rows by square")
	wantReleased(id, bestFive)
	if transcript := s.agent.Transcript(); password.In([]byte(transcript)) || strings.Contains(transcript, "db_password") {
		t.Fatalf("the agent was told:\n%s", transcript)
	}

	const warning = `adds private columns, which the agent was never told:[\s!]+db_password`
	id = request(true)
	s.Press("P")
	s.WaitMatch(warning)
	s.Press("r")
	token := s.Token()
	s.WaitMatch(warning)
	s.Type(token + "\r")
	s.WaitFor("released to claude")
	contains(t, s.agent.Read(id).Content, "db_password", string(password))
}

func TestAnExportKeepsFormulasAsTextAndNumbersAsNumbers(t *testing.T) {
	s := newSession(t, "#!/usr/bin/env python3\n"+`open("out.csv", "w").write('note,loss\n"=HYPERLINK(""a"")",-1.5\n')`)
	s.held("first", "")
	path := filepath.Join(t.TempDir(), "mine.csv")
	s.Press("e", "ctrl+u")
	s.Type(path + "\r")
	s.WaitFor("exported")
	contains(t, readFile(t, path), "\n"+`0,"'=HYPERLINK(""a"")",-1.5,1`+"\n")
}

func TestOwnOutputsOpenAlreadyChecked(t *testing.T) {
	// Each output quotes a token, so its warning shows that the check was done.
	s := newSession(t, rig.Program+`token = "ghp_" + "aB3dE5" * 6
open("out.csv", "w").write(f"note\n{token}\n")
if x == 3: sys.exit(token)
`)
	s.Press("2")
	for _, name := range []string{"first", "second", "third", "fourth"} {
		s.agent.Start(`"name":"` + name + `"`)
		s.WaitFor(name)
		s.Press("g")
		s.WaitMatch(`▸ ` + name + ` +! completed`)
		for key, shows := range map[string]string{"r": "row 1/3", "l": "There are 3 trials"} {
			s.Press(key)
			s.WaitFor(shows)
			if screen := s.Screen(); !strings.Contains(screen, "looks like a secret") {
				t.Errorf("it opened unchecked:\n%s", screen)
			}
			s.Press("esc")
			s.WaitFor("Progress")
		}
	}
}

// sizeUnder adds up the files in a folder, which may change during the count.
func sizeUnder(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestDeniedArchivesLeaveNoCopy(t *testing.T) {
	const size = 3 * 4_000_000
	s := newSessionOf(t, rig.Manifest+"trialExtraFile: weights.bin\n", rig.Program+`import os; open("weights.bin", "wb").write(os.urandom(4_000_000))`)
	job := s.agent.Run(`"name":"first"`)
	before := sizeUnder(string(s.Dir))
	copies := func() int64 { return (sizeUnder(string(s.Dir)) - before + size/2) / size }
	for range 3 {
		id := s.agent.Request(job.ExperimentID, "archive", "")
		s.WaitFor("archive of first")
		if n := copies(); n != 1 {
			t.Fatalf("%d copies while it is held", n)
		}
		s.Type("d\r")
		s.WaitFor("Nothing waits")
		if state := s.agent.Read(id).State; state != "denied" {
			t.Fatalf("it is %s", state)
		}
		testkit.Eventually(t, "the copy to be removed", func() bool { return copies() == 0 && s.SealedArtifacts() == nil })
	}
}
