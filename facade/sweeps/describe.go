package sweeps

import (
	"strings"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
)

// DescribeAccess says what a bundle's trials may reach on this machine.
func DescribeAccess(a bundle.Access) string {
	parts := append([]string{"their own folder"}, a.Data...)
	if a.Network {
		parts = append(parts, "the network")
	}
	return strings.Join(parts, ", ")
}

// DescribeOffers gives a bundle's declared parameters on one line.
func DescribeOffers(offers []experiment.Offer) string {
	var parts []string
	for _, o := range offers {
		parts = append(parts, describeParameter(o.Name, o.Min, o.Max, o.Step, o.Default, o.Values))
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
		parts = append(parts, describeParameter(o.Name, text(o.Min), text(o.Max), text(o.Step), text(o.Default), o.Values))
	}
	return strings.Join(parts, "; ")
}

func describeParameter(name, low, high, step, preferred string, values []string) string {
	for _, part := range []struct{ word, value string }{
		{" from ", low}, {" to ", high}, {" by ", step}, {" in ", strings.Join(values, ", ")}, {", default ", preferred},
	} {
		if part.value != "" {
			name += part.word + part.value
		}
	}
	return name
}
