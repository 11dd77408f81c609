package view

import "strings"

// TextDiff compares two short texts, under a Heading. It is empty if they are the same.
func TextDiff(name, before, after string) []DiffLine {
	if before == after {
		return nil
	}
	return append([]DiffLine{{Heading, name}}, diffLines(strings.Split(before, "\n"), strings.Split(after, "\n"))...)
}
