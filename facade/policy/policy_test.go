package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestReadKeepsDefaults(t *testing.T) {
	want := Default()
	want.Preset, want.Limits.TrialsPerDay = Controlled, 7
	for _, text := range []string{
		"preset: controlled\nlimits: {trials_per_day: 7}\n",
		"\ufeffpreset: \"controlled\"\r\n\r\nlimits:\r\n  trials_per_day: \"7\"\r\n",
	} {
		if got, err := Read(strings.NewReader(text)); err != nil || !got.Equal(want) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	if got, err := Read(strings.NewReader("# nothing\n")); err != nil || !got.Equal(Default()) {
		t.Errorf("an empty file: %v, %v", got, err)
	}
}

func TestReadRefuses(t *testing.T) {
	for text, cause := range map[string]string{
		"preset: full":                         "preset must be",
		"pairing: never":                       "pairing must be",
		"prest: controlled":                    `line 1: unknown key "prest"`,
		"limits:\n  trials: 1":                 `line 2: unknown key "trials"`,
		"limits: {held_mib: -1}":               "held_mib must be",
		"limits: {held_mib: 1.5}":              "held_mib must be",
		"limits: {held_mib: }":                 "held_mib must be",
		"preset: controlled\npreset: scoped":   "already defined",
		"preset: scoped\n---\npairing: always": "one YAML document",
		strings.Repeat("#", 70_000):            "64 KiB",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: %v, want %q", text, err, cause)
		}
	}
}

func TestLacking(t *testing.T) {
	needs := []Capability{Run, Delete}
	if got := Scoped.Lacking(needs, nil); !slices.Equal(got, []Capability{Delete}) {
		t.Error(got)
	}
	if got := Controlled.Lacking(needs, []Capability{Delete}); !slices.Equal(got, []Capability{Run}) {
		t.Error(got)
	}
}

func TestWindowKeepsAShareAndRefills(t *testing.T) {
	w, now := NewWindow(time.Hour), time.Now()
	takeAll := func(agent string) (n int) {
		for w.Take(now, agent, 100) {
			n++
		}
		return n
	}
	if flood, other, third := takeAll("flood"), takeAll("other"), takeAll("third"); flood != 90 || other != 10 || third != 0 {
		t.Errorf("took %d, %d and %d", flood, other, third)
	}
	if left := w.Left(now.Add(time.Hour), 100); left != 100 {
		t.Errorf("an hour later %d are left", left)
	}
}

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	for what, c := range map[string]struct {
		name   func(i int) string
		proven bool
	}{
		"one name":  {func(int) string { return "flood" }, false},
		"new names": {func(i int) string { return fmt.Sprint("n", i) }, true},
	} {
		throttle, start, passed := NewThrottle(50), time.Now(), 0
		for i := range 10_000 { // ten seconds
			now := start.Add(time.Duration(i) * time.Millisecond)
			if throttle.Allow(now, c.name(i), false) {
				passed++
			}
			if i%200 == 0 && !throttle.Allow(now, "calm", c.proven) {
				t.Fatalf("%s: the calm agent was refused at %d ms", what, i)
			}
		}
		if passed > 10*50+62 || passed < 400 {
			t.Errorf("%s: %d calls passed", what, passed)
		}
	}
	if NewThrottle(0).Allow(time.Now(), "a", true) {
		t.Error("a limit of 0 let a call pass")
	}
}
