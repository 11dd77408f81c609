package review

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

func warned() Input {
	in := artifact(view.Results, "Experiment Run,note,x\n0,\x1b[2Jfine,1\n1,a,b,2\n2,password=hunter2abc,3\n")
	facts, _ := view.Inspect(context.Background(), in.Source)
	in.Warnings, in.Reason = view.Warnings(facts, 5, 0), "ok\nr releases nothing\u202e"
	return in
}

func curve() Input {
	text := "loss,step\n"
	for step := range 400 {
		text += fmt.Sprintf("%d,%d\n", (step-250)*(step-250)/50+step*37%101, step)
	}
	in := artifact(view.Results, text)
	in.Source.Parameters = []string{"step"}
	return in
}

var screens = []struct {
	name   string
	in     func() Input
	script string
}{
	{"table", results, ""},
	{"best", results, "s t5 enter space $ h space"},
	{"filter", results, "f <0.2"},
	{"statistics", results, "S"},
	{"plot", results, "tab tab"},
	{"plot-dense", curve, "tab tab"},
	{"plot-names", results, "tab tab right down"},
	{"search", search60, ""},
	{"search-diff", search60, "D"},
	{"best-so-far", search60, "tab tab"},
	{"plot-log", search60, "tab tab right right"},
	{"curves", search60, "tab tab right"},
	{"settings", repeated, "m"},
	{"diff", results, "D"},
	{"details", results, "i"},
	{"warnings", warned, ""},
	{"first-release", warned, "D"},
	{"log", logs, ""},
	{"failures", logs, "F"},
	{"log-diff", logs, "D"},
	{"archive", archive, "G"},
	{"member", archive, "/run2 enter enter"},
	{"archive-diff", archive, "D"},
	{"empty", func() Input { return artifact(view.Results, "") }, ""},
	{"broken", func() Input { return artifact(view.Archive, "no zip") }, ""},
}

// The sizes are those of 60x20, 80x24 and 120x40 terminals, less the console's own lines.
func TestScreens(t *testing.T) {
	for _, s := range screens {
		t.Run(s.name, func(t *testing.T) {
			var got string
			for _, size := range [][2]int{{60, 17}, {80, 21}, {120, 37}} {
				o := open(t, s.in())
				o.w, o.h = size[0], size[1]
				screen := o.press(s.script).screen()
				got += fmt.Sprintf("==== %dx%d\n%s", o.w, o.h, screen)
				for _, theme := range []*ui.Theme{ui.NewTheme(false, true), ui.NewTheme(true, false)} {
					if *o.theme = *theme; o.screen() != screen {
						t.Errorf("the text depends on the theme:\n%s", o.screen())
					}
				}
			}
			path := filepath.Join("testdata", s.name+".golden")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, _ := os.ReadFile(path); string(want) != got {
				t.Errorf("the screen changed; if that is meant, run with -update:\n%s", got)
			}
		})
	}
}

func TestEveryScreenKeepsToAnySize(t *testing.T) {
	for _, s := range screens {
		o := open(t, s.in()).press(s.script)
		for _, size := range [][2]int{{1, 1}, {5, 3}, {12, 6}, {30, 9}, {300, 90}} {
			o.w, o.h = size[0], size[1]
			o.screen()
		}
	}
}
