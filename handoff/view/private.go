package view

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"glados-agent/keys/mask"
)

// Default returns the view that is released unless the operator chooses
// another: every row, and all columns but the private ones. Results come best
// first, if they have a metric and can be sorted. With no metric and no private
// column it is the zero Spec. It fails if those cannot be told from the rest.
func Default(ctx context.Context, src Source) (Spec, error) {
	spec := src.Withhold(Spec{})
	if src.Kind == Results && src.Search.Metric != "" {
		if ranked, err := src.ranked(ctx, spec); err == nil {
			return ranked, nil
		}
	}
	if len(spec.Withheld) == 0 {
		return spec, ctx.Err()
	}
	text, err := src.Text(ctx, "")
	if err == nil {
		err = writeTable(ctx, io.Discard, text, spec)
	}
	if err != nil {
		return spec, fmt.Errorf("the private columns cannot be left out: %w", err)
	}
	return spec, nil
}

// Withhold returns spec without any of the source's private columns. It reads nothing.
func (s Source) Withhold(spec Spec) Spec {
	if spec.Withheld = nil; s.Kind == Results && len(s.Private) > 0 && s.Data.Size() > 0 {
		if spec.Withheld = s.Private; spec.Form == Whole {
			spec.Form = Table
		}
	}
	return spec
}

// PrivateColumns maps each column that holds one of the named parameters to that
// name. Parameters come after the results, so of several columns with one name
// the last is the parameter. Another counts too if it repeats the value.
func PrivateColumns(ctx context.Context, text *io.SectionReader, names []string) (map[Column]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := readRows(ctx, text)
	if err != nil {
		return nil, err
	}
	byName := map[string][]int{}
	for i, c := range rows.columns {
		byName[strings.ToLower(c.Name)] = append(byName[strings.ToLower(c.Name)], i)
	}
	type namesake struct {
		column, parameter int
		name              string
	}
	var namesakes []namesake
	private := map[Column]string{}
	for _, name := range names {
		label, parameter := columnName(name), -1
		for _, i := range slices.Backward(byName[strings.ToLower(label)]) {
			if parameter < 0 && rows.columns[i].Name == label {
				parameter, private[rows.columns[i]] = i, name
			}
		}
		if parameter < 0 && rows.columns[0].Name == RunColumn {
			continue // GLADOS writes no parameter columns for a run with YAML configs
		}
		if parameter < 0 {
			return nil, fmt.Errorf("the header has no column %q, so its value may stand in another", shorten(label))
		}
		for _, i := range byName[strings.ToLower(label)] {
			if i != parameter {
				namesakes = append(namesakes, namesake{i, parameter, name})
			}
		}
	}
	if len(namesakes) == 0 {
		return private, nil
	}
	return private, rows.each(func(cells []string) error {
		for _, n := range namesakes {
			if len(cells) == len(rows.columns) && SameValue(cells[n.column], cells[n.parameter]) {
				private[rows.columns[n.column]] = n.name
			}
		}
		return nil
	})
}

// PrivateWarnings says which private values a view gives, or may give, to the agent.
func (s Source) PrivateWarnings(spec Spec) []Warning {
	warn := func(short, format string, names []string) []Warning {
		if len(names) == 0 {
			return nil
		}
		return []Warning{{short, fmt.Sprintf(format, listNames(names))}}
	}
	switch {
	case s.Kind == Results:
		added := slices.DeleteFunc(slices.Clone(s.Private), func(name string) bool {
			holds := func(c Column) bool { return strings.EqualFold(c.Name, columnName(name)) }
			if g := spec.Group; !g.IsZero() && !slices.ContainsFunc(g.By, holds) {
				return !holds(g.Of) || slices.Contains(spec.Withheld, name)
			}
			return slices.Contains(spec.Withheld, name) || len(spec.Columns) > 0 && !slices.ContainsFunc(spec.Columns, holds)
		})
		return warn("private columns", "it adds private columns, which the agent was never told: %s", added)
	case s.Kind == Archive && spec.Member == "":
		return nil
	case strings.HasPrefix(spec.Member, "configFiles/"):
		return warn("private values", "a config holds values that the agent was never told: %s", s.Private)
	}
	return warn("private values?", "it may repeat values that the agent was never told: %s", s.Private)
}

// listNames names the first few columns, and counts the rest.
func listNames(names []string) string {
	const most = 4
	var labels []string
	for _, name := range names[:min(len(names), most)] {
		labels = append(labels, shorten(columnName(name)))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(labels, ", "), len(names)-most)
	}
	return strings.Join(labels, ", ")
}

// privateValues returns the distinct values of the named columns, to be masked
// in other text. A very short one would mask unrelated digits, and is left out.
func privateValues(ctx context.Context, text *io.SectionReader, names []string) (mask.Secrets, error) {
	const shortest, mostOfAColumn = 4, 256
	private, err := PrivateColumns(ctx, text, names)
	if len(private) == 0 || err != nil {
		return nil, err
	}
	rows, err := readRows(ctx, text)
	if err != nil {
		return nil, err
	}
	values := make([][]string, len(rows.columns))
	err = rows.each(func(cells []string) error {
		for i, cell := range cells[:min(len(cells), len(values))] {
			if _, ok := private[rows.columns[i]]; !ok {
				continue
			}
			for line := range strings.Lines(cell) {
				line = strings.Trim(line, " \t\r\n\"'")
				if len(line) >= shortest && len(values[i]) < mostOfAColumn && !slices.Contains(values[i], line) {
					values[i] = append(values[i], strings.Clone(line))
				}
			}
		}
		return nil
	})
	return slices.Concat(values...), err
}
