package policy

import (
	"slices"
	"strings"
	"time"
)

// Capability names something that a call may need approval for.
type Capability string

// The capabilities. None of them releases an artifact or lifts a budget.
const (
	Run          Capability = "run"
	BeyondRange  Capability = "beyond_range"
	LargeSweep   Capability = "large_sweep"
	ChangeOthers Capability = "change_others"
	Delete       Capability = "delete"
	// Unreviewed is needed for a start past unreviewed_experiments. No grant gives it.
	Unreviewed Capability = "unreviewed"
)

// Operate is needed for an action on the unit or Compose project of that name.
func Operate(resource string) Capability { return Capability("operate:" + resource) }

// Capabilities lists those that the Full grant can give.
var Capabilities = []Capability{Run, BeyondRange, LargeSweep, ChangeOthers, Delete}

// Doc says what the capability lets an agent do.
func (c Capability) Doc() string {
	if name, ok := strings.CutPrefix(string(c), string(Operate(""))); ok {
		return "act on " + name
	}
	return map[Capability]string{
		Run:          "upload, submit, start, update or cancel its own work",
		BeyondRange:  "go beyond a parameter's declared range",
		LargeSweep:   "exceed trials_per_experiment",
		ChangeOthers: "change an experiment that it did not submit",
		Delete:       "delete an experiment",
		Unreviewed:   "start more than unreviewed_experiments since your last release; approving begins the count anew",
	}[c]
}

// MaxGrant is the longest that a grant lasts.
const MaxGrant = time.Hour

// MaxPermit is the longest that a grant of one capability, for one resource, lasts.
const MaxPermit = 8 * time.Hour

// Grant is the Full grant: permission for one agent to do named things without approval, for a while.
type Grant struct {
	Capabilities []Capability
	Until        time.Time
}

// Held returns the capabilities that the grant gives now.
func (g Grant) Held(now time.Time) []Capability {
	// Round(0) drops the monotonic clock, which stands still while a laptop sleeps.
	if now.Before(g.Until) && now.Round(0).Before(g.Until) {
		return g.Capabilities
	}
	return nil
}

// Lacking returns those of needs that neither the preset nor granted allows.
func (p Preset) Lacking(needs, granted []Capability) []Capability {
	return slices.DeleteFunc(slices.Clone(needs), func(c Capability) bool {
		return c == Run && p == Scoped || slices.Contains(granted, c)
	})
}
