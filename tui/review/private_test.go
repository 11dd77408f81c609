package review

import (
	"io"
	"strings"
	"testing"

	"glados-agent/handoff/view"
)

const privateTable = "Experiment Run,loss,db_password,x\r\n0,0.5,hunter2,1\r\n1,0.2,hunter2,2\r\n"

func withPassword(text string) Input {
	in := artifact(view.Results, text)
	in.Source.Parameters, in.Source.Private = []string{"db_password", "x"}, []string{"db_password"}
	return in
}

func TestPrivateColumnsStayOut(t *testing.T) {
	const all = "Experiment Run,loss,x\n0,0.5,1\n1,0.2,2\n"
	start(t, withPassword(privateTable)).wouldRelease(all) // before anything is read
	open(t, withPassword(privateTable)).sees("✗ db_password", "all columns but the private db_password").
		press("s t 1 enter").wouldRelease("Experiment Run,loss,x\n1,0.2,2\n").
		press("a").wouldRelease(all).
		press("x").wouldRelease("Experiment Run,x\n0,1\n1,2\n").
		press("a right").sees("private, withheld: db_password")
	for _, last := range []view.Spec{{}, {Form: view.Statistics}, {Form: view.Table, Columns: []view.Column{{Name: "loss"}, {Name: "db_password"}}}} {
		for _, script := range []string{".", "S", "S S", "f <1 enter", "x x", "P u", "P P", "s a"} {
			in := withPassword(privateTable)
			in.LastSpec = &last
			var got strings.Builder
			err := view.Render(t.Context(), &got, in.Source, open(t, in).press(script).Spec())
			if err != nil || strings.Contains(got.String(), "db_password") {
				t.Errorf("%q after %s: got %q, %v", script, last, got.String(), err)
			}
		}
	}
}

func TestAddingAPrivateColumn(t *testing.T) {
	const noted = "! it adds private columns"
	open(t, withPassword(privateTable)).press("P").sees(noted).wouldRelease(privateTable)
	open(t, withPassword(privateTable)).press("right x").sees(noted).wouldRelease(privateTable).
		press("x").sees("✗ db_password")
	open(t, withPassword(privateTable)).press("space right space").sees(noted).wouldRelease("loss,db_password\n0.5,hunter2\n0.2,hunter2\n")
	open(t, withPassword(privateTable)).press("space P").sees(noted).wouldRelease("loss,db_password\n0.5,hunter2\n0.2,hunter2\n")
}

func TestPrivateColumnsOfABrokenTable(t *testing.T) {
	open(t, withPassword(privateTable+"2,hunter2,3\n")).sees("ragged rows left").wouldRelease("Experiment Run,loss,x\n0,0.5,1\n1,0.2,2\n")
	broken := privateTable + "2,\"0.1,hunter2,3\n"
	for _, script := range []string{"", "L 1-2 enter", "L 1-2 enter a"} {
		o := open(t, withPassword(broken)).press(script).sees("cannot be released")
		if err := view.Render(t.Context(), io.Discard, o.in.Source, o.Spec()); err == nil {
			t.Errorf("%q would release it", script)
		}
	}
	open(t, withPassword(broken)).press("P").wouldRelease(broken)
}

func TestErrorLinesKey(t *testing.T) {
	in := artifact(view.Results, "a\n1\n2\n")
	in.LastSpec = &view.Spec{Errors: true}
	if o := open(t, in).press("E .").wouldRelease("a\n1\n2\n"); strings.Contains(o.screen(), "error lines") {
		t.Errorf("offered with no failure:\n%s", o.screen())
	}
	in.Source.Log = section(record(1, "ERROR", "Trial#3 timed out"))
	const errors = "\n# Errors\n# 1 trial (Experiment Run 3): timed out\n"
	open(t, in).sees("E add error lines").
		press("E").sees("and the failed trials' error lines").wouldRelease("a\n1\n2\n" + errors).
		press("t 1 enter").wouldRelease("a\n1\n" + errors).
		press("E").wouldRelease("a\n1\n")
}
