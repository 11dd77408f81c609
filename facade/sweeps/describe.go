package sweeps

import (
	"fmt"
	"strings"

	"glados-agent/facade"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
)

// DescribeAccess says what a bundle's trials may reach on this machine.
func DescribeAccess(a bundle.Access) string {
	parts := append([]string{"their own folder"}, a.Folders()...)
	if a.Network {
		parts = append(parts, "the network")
	}
	for _, g := range a.Asked {
		if g.Kind != bundle.GrantNetwork && g.Kind != bundle.GrantData && g.Kind != bundle.GrantLink {
			parts = append(parts, g.String())
		}
	}
	return strings.Join(parts, ", ")
}

// DescribeSource says where a bundle comes from, and what its trials run with.
func DescribeSource(bu bundle.Bundle) []facade.Fact {
	facts := []facade.Fact{{Label: "Source", Value: bu.Source}, {Label: "Trials may use", Value: DescribeAccess(bu.Access)}}
	if bu.Access.Python != "" {
		facts = append(facts, facade.Fact{Label: "Python", Value: bu.Access.Python})
	}
	return facts
}

func describeGrants(grants []bundle.Grant) string {
	parts := make([]string, len(grants))
	for i, g := range grants {
		parts[i] = g.String()
	}
	return strings.Join(parts, ", ")
}

// DescribeSearch gives a sweep's method, metric and budget on one line.
func DescribeSearch(s experiment.Search) string {
	text := string(s.Method)
	if s.Metric != "" {
		text += fmt.Sprintf(", to %s %s", s.Goal, s.Metric)
	}
	if s.Trials > 0 {
		text += fmt.Sprintf(", in at most %d trials", s.Trials)
	}
	return text
}

// Describe is empty for a plain grid.
func (s Search) Describe() string {
	text := DescribeSearch(experiment.Search{Method: s.Method, Metric: s.Metric, Goal: s.Goal})
	if s.RepeatOver != "" {
		text += ", repeated over " + s.RepeatOver
	}
	if s.BuildOn != "" {
		text += ", building on " + s.BuildOn
	}
	if text == string(experiment.Grid) {
		return ""
	}
	return text
}

// DescribeOffers gives a bundle's declared parameters on one line.
func DescribeOffers(offers []experiment.Offer) string {
	var parts []string
	for _, o := range offers {
		parts = append(parts, describeParameter(o.Name, o.Min, o.Max, o.Step, o.Default, o.Values, o.Scale))
	}
	return strings.Join(parts, "; ")
}

// DescribeOverrides gives an agent's parameters on one line.
func DescribeOverrides(overrides []experiment.Override) string {
	if len(overrides) == 0 {
		return "as declared"
	}
	text := func(s *string) string {
		if s == nil {
			return ""
		}
		return *s
	}
	var parts []string
	for _, o := range overrides {
		parts = append(parts, describeParameter(o.Name, text(o.Min), text(o.Max), text(o.Step), text(o.Default), o.Values, o.Scale))
	}
	return strings.Join(parts, "; ")
}

func describeParameter(name, low, high, step, preferred string, values []string, scale experiment.Scale) string {
	for _, part := range []struct{ word, value string }{
		{" from ", low}, {" to ", high}, {" by ", step}, {" in ", strings.Join(values, ", ")}, {", default ", preferred},
	} {
		if part.value != "" {
			name += part.word + part.value
		}
	}
	if scale != "" {
		name += " (" + string(scale) + ")"
	}
	return name
}
