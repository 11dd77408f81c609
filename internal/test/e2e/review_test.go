package e2e

import (
	"strings"
	"testing"
)

func TestASecretInAnArchiveMemberWarnsAndIsMasked(t *testing.T) {
	// The program builds the token, so that staging finds none in its source.
	s := newSession(t, "#!/usr/bin/env python3\n"+`print("using gh" + "p_" + "k" * 36); open("out.csv", "w").write("v\n1\n")`)
	id := s.agent.Request(s.agent.Run(`"name":"first"`).ExperimentID, "archive", "")
	s.WaitFor("archive of first")
	s.Press("enter")
	s.WaitFor("looks like a secret")
	s.WaitFor("configFiles")
	s.Type("/log1\r")
	s.WaitFor("****")
	s.Press("enter")
	s.WaitFor("this member seems to hold a secret")
	s.Press("r")
	token := s.Token()
	s.WaitFor("this member seems to hold a secret")
	s.Type(token + "\r")
	s.WaitFor("released to claude")
	if got := s.agent.Read(id).Content; !strings.Contains(got, strings.Repeat("*", 40)) || strings.Contains(got, "kkk") {
		t.Errorf("released %q", got)
	}
}
