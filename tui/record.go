package tui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"glados-agent/audit"
	"glados-agent/tui/ui"
)

// recordLine draws an audit record in w cells.
func (c *console) recordLine(r audit.Record, w int) string {
	t := c.theme
	var result string
	switch r.Result {
	case audit.Pending:
		result = t.Faint.Render("· pending")
	case audit.Success:
		result = c.mark(success, "ok")
	default:
		result = c.mark(failure, ui.Safe(cmp.Or(r.Error, string(r.Result)), w))
	}
	if r.Count > 1 {
		result += fmt.Sprintf(" ×%d", r.Count)
	}
	agentWidth := min(max(w/7, len("(operator)")), 16)
	return ui.Clip(t.Faint.Render(c.clock(r.Time))+" "+ui.Fit(ui.Safe(cmp.Or(r.Agent, "(log)"), agentWidth), agentWidth)+" "+ui.Fit(ui.Safe(r.Action, 17), 17)+" "+result+
		" "+t.Faint.Render(ui.Safe(c.subject(r), w)), w)
}

// subject says what a record is about, by name where that is known. It is outside text.
func (c *console) subject(r audit.Record) string {
	var name string
	if r.ExperimentID != "" {
		name = c.broker.Experiments.Get(r.ExperimentID).Name
	} else if id := cmp.Or(r.BundleID, r.ResourceID); id != "" { // a staged bundle is a resource too
		name = c.bundleName(id)
	}
	if name != "" && r.Detail != "" && !strings.Contains(r.Detail, name) {
		return name + ": " + r.Detail
	}
	return cmp.Or(r.Detail, name, r.ResourceID, r.ArtifactID, r.ExperimentID, r.BundleID)
}

// bundleName is empty for a bundle that is not staged.
func (c *console) bundleName(id string) string {
	if c.bundleNames == nil {
		c.bundleNames = map[string]string{}
		for _, b := range c.broker.Bundles.List() {
			c.bundleNames[b.ID] = b.Name
		}
	}
	return c.bundleNames[id]
}

// recordFacts gives all of a record's fields that are set.
func recordFacts(r audit.Record, zone *time.Location) (facts []ui.Fact) {
	add := func(label, value string, set bool) {
		if set && value != "" {
			facts = append(facts, ui.Fact{Label: label, Value: value})
		}
	}
	add("Time", r.Time.In(zone).Format(time.RFC3339), true)
	add("Agent", r.Agent, true)
	add("Action", r.Action, true)
	add("Result", strings.TrimSpace(string(r.Result)+" "+r.Error), true)
	add("Detail", r.Detail, true)
	add("Approved", "by the operator", r.Approved)
	add("Review", fmt.Sprint(time.Duration(r.ReviewMillis)*time.Millisecond), r.ReviewMillis > 0)
	add("On screen", fmt.Sprint(r.ShownPercent, "%"), r.Action == "release" && r.Approved)
	add("Count", fmt.Sprint(r.Count), r.Count > 0)
	add("Since", r.Since.In(zone).Format(time.RFC3339), !r.Since.IsZero())
	add("Bundle", r.BundleID, true)
	add("Experiment", r.ExperimentID, true)
	add("Artifact", r.ArtifactID, true)
	add("Resource", r.ResourceID, true)
	add("Job", r.JobID, true)
	add("Approval", r.ApprovalID, true)
	add("Event", r.EventID, true)
	add("MAC", r.MAC, true)
	return facts
}
