package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

var (
	screenshots = flag.String("screenshots", "", "write the manual's screenshots to this folder")
	allShots    = flag.Bool("all", false, "with -screenshots, write every screen on every display")
)

type display struct {
	name       string
	cols, rows int
	background testkit.Background
	noColor    bool
}

// manualDisplay is the one that the manual shows.
var manualDisplay = display{"80x24-dark", 80, 24, testkit.Dark, false}

var displays = []display{manualDisplay, {"120x40-light", 120, 40, testkit.Light, false}, {"60x20-plain", 60, 20, testkit.Dark, true}}

// screenCase is one screen to check: the keys that lead to it, and a pattern of what it must show at any size.
type screenCase struct {
	name, keys, shows string
	inManual          bool
}

var screens = []screenCase{
	{"queue", "", `(?s)Waiting for you.*results of tune spirals.*logs of.*approval.*agent says.*Audit stream`, true},
	{"review", "enter", `(?s)tune spirals.*agent says.*loss.*row 1/\d+.*r releases`, false},
	{"review-stats", "tab", `\[Stats\]`, false},
	{"review-plot", "tab", `(?s)\[Plot\].*best`, true},
	{"review-diff", "tab", `(?s)\[Diff.*rows added`, true},
	{"review-view", "tab tab tab t", `\[Table\]`, false},
	{"review-best", "esc b", `(?s)\[Table\].*row 1/5.*r releases`, true},
	{"release", "r", `(?s)Type \S{9} to release.*Exactly what the agent will get.*loss`, true},
	{"review-keys", "esc ?", `(?s)Keys.*release`, false},
	{"review-log", "esc q down enter", `(?s)logs of tune spirals.*INFO`, false},
	{"review-archive", "q down enter", `(?s)archive of tune spirals.*configFiles`, false},
	{"approval", "q down enter", `(?s)Approve this call.*declared range.*Cost +\d+ trials`, true},
	{"deny", "d", `(?s)Deny.*a note for the agent`, false},
	{"experiments", "esc esc 2", `(?s)tune spirals +✓ completed.*first look.*Best +val_loss.*Parameters`, true},
	{"bundles", "3", `(?s)spirals.*uploaded.*What the agent is told.*val_loss`, true},
	{"agents", "4", `(?s)claude.*unpaired.*Given.*results of first`, true},
	{"grant", "F", `(?s)Full grant for claude.*delete an experiment.*Passphrase`, false},
	{"policy", "esc P", `(?s)Preset.*controlled.*Pairing.*always`, false},
	{"limits", "enter enter", `(?s)Tool calls a second +> 50.*all cores`, false},
	{"login", "esc L", `(?s)Server.*CA file.*client id`, false},
	{"log", "esc 5", `(?s)chain holds.*request_artifact`, true},
	{"status", "S", `(?s)Trial sandbox.*Audit log`, false},
}

func TestEveryScreenInEveryLook(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	console, agent := h.Console("--stage", example(t, "spirals")), h.Agent("claude")
	trials := 8
	if *screenshots != "" {
		trials = 30
	}
	first := agent.Run(fmt.Sprintf(`"name":"first look","method":"random","trials":%d,"seed":2`, trials/3))
	agent.Request(first.ExperimentID, "results", "")
	console.WaitFor("results of first look")
	console.Confirm()
	job := agent.Run(fmt.Sprintf(`"name":"tune spirals","trials":%d,"seed":1`, trials))
	for _, kind := range []string{"results", "logs", "archive"} {
		agent.Request(job.ExperimentID, kind, "The best few trials are enough.")
	}
	agent.Call("submit_experiment", fmt.Sprintf(`{"bundle_id":%q,"name":"wider network","parameters":[{"name":"hidden","max":"128"}]}`, job.BundleID))
	console.WaitFor("Queue (4)") // quitting during a download asks first
	quit(t, console)

	for _, d := range displays {
		t.Run(d.name, func(t *testing.T) {
			console := d.open(t, h)
			for _, s := range screens {
				console.Press(strings.Fields(s.keys)...)
				d.check(t, console, s)
			}
			d.quit(t, console)

			console = d.open(t, testkit.NewHome(t))
			for i, next := range []string{"glados-agent stage PATH", "Ask your agent", "Press s", "glados-agent connect", "create_state"} {
				console.Press(fmt.Sprint(i + 1))
				d.check(t, console, screenCase{name: fmt.Sprint("empty-", i+1), shows: strings.ReplaceAll(next, " ", `\s+`)})
			}
			d.quit(t, console)
		})
	}
}

func (d display) open(t *testing.T, h testkit.Home) *testkit.Terminal {
	cmd := h.Command("--listen", "127.0.0.1:0")
	if d.noColor {
		cmd.Env = append(os.Environ(), "NO_COLOR=1")
	}
	console := testkit.StartTerminal(t, cmd, d.cols, d.rows, d.background)
	console.WaitFor("Audit stream")
	return console
}

func (d display) check(t *testing.T, console *testkit.Terminal, s screenCase) {
	t.Helper()
	// The frame is whole: tabs on the first line, and the status on the last but one.
	console.WaitMatch(fmt.Sprintf(`\A.Queue.*Log.*(\n.*){%d}\n─ ● embedded engine.*audit ok ─\n\S`, d.rows-3))
	console.WaitMatch(s.shows)
	switch {
	case *screenshots == "":
	case *allShots:
		writePicture(t, console, filepath.Join(*screenshots, d.name+"-"+s.name+".png"), d.background)
	case s.inManual && d == manualDisplay:
		writePicture(t, console, filepath.Join(*screenshots, s.name+".png"), d.background)
	}
}

var colorCode = regexp.MustCompile(`\x1b\[(\d+;)*([349][0-8]|10[0-7])(;\d+)*m`)

func (d display) quit(t *testing.T, console *testkit.Terminal) {
	quit(t, console)
	if colored := colorCode.Match(console.Raw()); colored == d.noColor {
		t.Errorf("colour is used: %v", colored)
	}
}
