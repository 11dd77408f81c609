package review

import (
	"testing"

	"glados-agent/handoff/view"
)

func TestSortedRowsThatComeFirstWaitForTheLayout(t *testing.T) {
	o := open(t, artifact(view.Results, "Experiment Run,loss\n0,2\n1,1\n")).press("s")
	o.doc.head, o.doc.all, o.doc.layout = job[*view.Grid]{}, job[*view.Grid]{}, layout{}
	o.screen()
	o.press("down").sees("loss ↑", "row 1/2")
}
