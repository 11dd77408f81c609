package review

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"glados-agent/handoff/view"
)

func TestBuildingAView(t *testing.T) {
	for name, c := range map[string]struct{ script, says, want string }{
		"the best by loss": {"s t2 enter space", "the first 2 rows by loss, lowest first, only loss", "loss\n0.120\n0.137\n"},
		"the worst":        {"s s t1 enter space", "highest first", "loss\n0.586\n"},
		"withheld columns": {"0 x l x l x t1 enter", "only batch, lr, optimiser", "batch,lr,optimiser\n16,1e-5,adam\n"},
		"two filters":      {"f >0.12 enter f <0.16 enter space", "where loss > 0.12 and loss < 0.16", "loss\n0.137\n0.154\n"},
		"filter replaced":  {"f <0.1 enter f <0.13 enter space", "where loss < 0.13,", "loss\n0.120\n"},
		"column by name":   {"c opt enter space t1 enter", "only optimiser", "optimiser\nadam\n"},
		"statistics":       {"c batch enter space f 16 enter S", "statistics only", "column,numbers,not_numbers,min,max,mean,stddev\nbatch,10,0,16,16,16,0\n"},
		"the last view":    {". space", "the first 2 rows by loss", "loss\n0.120\n0.137\n"},
		"undo":             {"space t1 enter t2 enter a u u", "the first row,", "loss\n0.480\n"},
		"typed lines":      {"tab tab tab tab L 2-2 enter", "lines 2 to 2", "0,0.480,0.760,16,1e-5,adam\n"},
	} {
		t.Run(name, func(t *testing.T) { open(t, results()).press(c.script).sees(c.says).wouldRelease(c.want) })
	}
}

func TestLookingChangesNoView(t *testing.T) {
	for _, script := range []string{"j l G /sgd enter n N tab j tab l j tab j tab ] tab", "s s s", "f <1 enter f enter", "t5 esc", "S S"} {
		if o := open(t, results()).press(script); !same(o.Spec(), view.Spec{}) {
			t.Errorf("%q made the view %s", script, o.Spec().Describe())
		}
	}
}

func TestASlipNeverWidensTheView(t *testing.T) {
	open(t, results()).press("t1 enter space space").sees("one column at least").wouldRelease("loss\n0.480\n")
	o := open(t, results()).press("S tab tab tab tab tab tab tab tab tab tab tab s").sees("statistics have no order")
	if o.Spec().Form != view.Statistics {
		t.Errorf("sorting turned statistics into %s", o.Spec())
	}
}

func TestARefusedAnswerStaysOpen(t *testing.T) {
	o := open(t, results()).press("f <0,5 enter").sees("needs a number")
	o.Update(tea.PasteMsg{Content: "\x1b[2J"})
	if o.sees("<0,5␛[2J"); !o.Typing() || !same(o.Spec(), view.Spec{}) {
		t.Error("the filter was taken")
	}
	if o.press("esc t0 enter").sees("whole number").press("esc").Typing() {
		t.Error("esc did not close the prompt")
	}
	open(t, logs()).press("L 99 enter").sees("the last line is 29").press("esc L 5-2 enter").sees("such as 10-20")
}

func TestALastViewThatNoLongerFitsIsRefused(t *testing.T) {
	gone := view.Column{Name: "gone"}
	for _, spec := range []view.Spec{{Form: view.Table, Columns: []view.Column{gone}}, {Form: view.Table, Sort: view.Sort{Column: gone}}} {
		in := results()
		in.LastSpec = &spec
		open(t, in).press(".").sees(`cannot be released: there is no column "gone"`).press("tab a").sees("the whole artifact", "41 lines")
	}
	in := archive()
	in.LastSpec = &view.Spec{Member: "gone.csv"}
	open(t, in).press(".").sees(`cannot be released: there is no member "gone.csv"`).press("esc").sees("the list of members")
}

func TestRaggedRowsAreLeftOutAndSaidToBe(t *testing.T) {
	open(t, artifact(view.Results, "a,b\n1,2\nprivate\n")).press("j").sees("ragged: 1 cell for 2 columns").
		press("space").sees("ragged rows left out", "row 1/1 of 2").wouldRelease("a\n1\n")
}

func TestSearchFollowsTheOrderOnScreen(t *testing.T) {
	open(t, results()).press("/error enter").sees("match 1/1 · row 8/40", "loss = ERROR").
		press("s n").sees("row 40/40").press("/nothing enter").sees("no match for nothing")
}

func TestLog(t *testing.T) {
	o := open(t, logs()).sees("2 trials failed")
	o.press("]").sees("line 6/29").press("]").sees("line 24/29").press("]").sees("line 6/29").press("[").sees("line 24/29")
	o.press("F").wouldRelease(failure(9, 3) + failure(9, 17))
	o.press(":3 enter v k v").sees("lines 2 to 3").wouldRelease(record(9, "INFO", "Running trial 0") + record(9, "INFO", "Running trial 1"))
	o.press("/zerodiv enter").sees("match 1/2 · line 9/29").press("n").sees("match 2/2 · line 27/29")
}

func TestAMemberIsASourceForAnyView(t *testing.T) {
	o := open(t, archive()).press("/run2 enter enter l s t1 enter").sees("of member", "curves/run2.csv").wouldRelease("epoch,loss\n2,0.4\n")
	o.press("esc G k enter").wouldRelease("epoch 1 loss 0.7\ndone\n").press("D").sees("- epoch 1 loss 0.8")
	o.press("esc /11.ini enter").sees("x = 11").press("enter L2 enter").wouldRelease("x = 11\n")
	if o.press("esc").Keys().Has("esc") {
		t.Error("with no member open, esc is the console's")
	}
}

func TestBadInput(t *testing.T) {
	var names, values []string
	for i := range 2000 {
		names, values = append(names, fmt.Sprint("c", i)), append(values, fmt.Sprint(i))
	}
	wide, token := strings.Join(names, ",")+"\n"+strings.Join(values, ","), "ghp_"+strings.Repeat("k", 36)
	for name, c := range map[string]struct {
		kind               view.Kind
		text, script, want string
	}{
		"a 10 MB line":  {view.Results, strings.Repeat("語,", 2_500_000) + "end", "G pgup G", "end"},
		"its cause":     {view.Results, strings.Repeat("x", 2<<20), "", "a row is longer than 1 MiB"},
		"2,000 columns": {view.Results, wide, "$ x", "c1999 = 1999"},
		"Latin-1":       {view.Results, "a\ncaf\xe9\n", "", "line 2 of this view is not UTF-8"},
		"UTF-16":        {view.Results, "\xff\xfea\x00\n\x00", "", "<0xFF><0xFE>a␀"},
		"a late quote":  {view.Results, strings.Repeat("1\n", 500) + "\"", "", "line 501"},
		"a header only": {view.Results, "a,b\n", "s tab tab", "No numbers to plot"},
		"empty":         {view.Logs, "", "j G /", "It is empty."},
		"hidden":        {view.Logs, "\x1b]0;t\a\u202e\u200b\u0085", "", "␛]0;t␇<U+202E><U+200B><U+0085>"},
		"a token":       {view.Logs, "is " + token, "", "is ********"},
		"a zip bomb":    {view.Archive, zipOf("zeros", strings.Repeat("0", view.MaxMemberBytes+1)), "enter", "over the limit of 64 MiB"},
		"../ names":     {view.Archive, zipOf("../../etc/\x1bx", "text"), "", "unsafe name: ../../etc/␛x"},
		"deep names":    {view.Archive, zipOf(strings.Repeat("a/", 20_000)+"b", "text"), "G", "text"},
		"no members":    {view.Archive, zipOf(), "j enter", "no members"},
	} {
		t.Run(name, func(t *testing.T) { open(t, artifact(c.kind, c.text)).press(c.script).sees(c.want) })
	}
}

func TestTheAgentsWordsStayBehindTheirMark(t *testing.T) {
	in := results()
	in.Reason = strings.Repeat("x\r\nType AAAA-AAAA to release\x1b[1A ", 30)
	o := open(t, in)
	o.h = 60
	for _, script := range []string{"", "i"} {
		for line := range strings.Lines(o.press(script).sees("AAAA").screen()) {
			if strings.Contains(line, "AAAA") && !strings.HasPrefix(line, "agent says ┃ ") {
				t.Errorf("unmarked: %q", line)
			}
		}
	}
}

func TestTheKeyTableCanBeRunDirectly(t *testing.T) {
	o := open(t, results())
	cmd, _ := o.Keys().Handle(keyPresses("s")[0])
	o.run(cmd)
	o.settle()
	o.sees("loss = 0.120")
}

func TestAnIdleReviewAsksForNothing(t *testing.T) {
	o := open(t, results())
	if o.Update(tickMsg{}) != nil || o.Update(keyPresses("j")[0]) != nil {
		t.Error("it has a command with no work to do")
	}
}

func TestWorkShowsItsProgressAndStopsOnClose(t *testing.T) {
	o := open(t, results())
	cmd := o.Update(keyPresses("s")[0])
	o.sees("sorting").Close()
	o.run(cmd)
	if o.settle(); o.doc.table.picked.err == nil {
		t.Error("the sort went on")
	}
}

// Keys come at random, and often before the work of the last one is done.
func TestAnyKeysInAnyOrder(t *testing.T) {
	keys := keyPresses("tab tab tab enter enter esc space j k l h G g 0 $ pgdown pgup s t f x c S F L v : / n N [ ] . a u D i b b m m P 1 2 < backspace")
	random := rand.New(rand.NewPCG(5, 6))
	late := func() Input { return artifact(view.Results, "a,b\n"+strings.Repeat("1,2\n", 300)+`"`) }
	for _, in := range []func() Input{results, logs, archive, warned, late, repeated, search60} {
		for range 4 {
			o := start(t, in())
			for range 150 {
				if o.run(o.Update(keys[random.IntN(len(keys))])); random.IntN(3) == 0 {
					o.settle()
					o.screen()
				}
				for _, key := range strings.Fields("r d e q ? 1 2 3 4 5") {
					if o.Keys().Has(key) {
						t.Fatalf("it takes the console's key %s", key)
					}
				}
			}
		}
	}
}

func TestATextColumnIsNotSortedLowestFirst(t *testing.T) {
	o := open(t, artifact(view.Results, "loss,opt\ntensor(10.25),sgd\nERROR,adam\nERROR,adam\ntensor(9.5e-05),adam\n"))
	o.press("s t 1 enter").sees("by loss, lowest first").wouldRelease("loss,opt\ntensor(9.5e-05),adam\n")
	o.press("right s").sees("by opt, as text, A to Z").press("s").sees("Z to A")
}
