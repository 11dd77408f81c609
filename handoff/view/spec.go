package view

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Form is the shape of a view.
type Form string

// The forms of view.
const (
	Whole      Form = ""
	Table      Form = "table"
	Statistics Form = "statistics"
	Lines      Form = "lines"
	Failures   Form = "failures" // a log's ERROR records: failed trials, their stderr and tracebacks
)

// Spec says which part of an artifact is released. The zero Spec is the whole
// artifact, byte for byte but for masked secrets; for an archive, its list of members.
type Spec struct {
	Member string `json:"member,omitzero"` // the archive member that the view is cut from
	Form   Form   `json:"form,omitzero"`

	// For Table and Statistics.
	Columns []Column `json:"columns,omitempty"` // none means all
	Filters []Filter `json:"filters,omitempty"` // a row must pass each
	// Withheld names the private parameters that are left out, even if Columns has them.
	Withheld []string `json:"withheld,omitempty"`
	// SkipRagged leaves out rows with more or fewer cells than the header. Their
	// cells may stand under the wrong column, so without it they are an error.
	SkipRagged bool `json:"skip_ragged,omitzero"`

	// Group makes the table one of settings. The other fields then name that table's columns.
	Group Group `json:"group,omitzero"`
	// ByStatus keeps a trial that did not pass from being taken for the best. A sort
	// puts it last, or with a limit leaves it out. Statistics leave out stopped trials.
	ByStatus bool `json:"by_status,omitzero"`

	// For Table.
	Sort  Sort `json:"sort,omitzero"`
	Limit int  `json:"limit,omitzero"`

	// Errors adds the failed trials' error lines, from Source.Log, after the rest.
	Errors bool `json:"errors,omitzero"`

	// For Lines: counted from 1, both included.
	From int64 `json:"from,omitzero"`
	To   int64 `json:"to,omitzero"`
}

// Column names a column. Nth is 0 if the name is unique, and counts from 1 if it is not.
type Column struct {
	Name string `json:"name"`
	Nth  int    `json:"nth,omitzero"`
}

func (c Column) String() string {
	if c.Nth > 0 {
		return fmt.Sprintf("%s#%d", c.Name, c.Nth)
	}
	return c.Name
}

// Sort orders rows by a column. In either direction numbers come first, then
// text, then empty cells, so that a failed trial never leads.
type Sort struct {
	Column     Column `json:"column"`
	Descending bool   `json:"descending,omitzero"`
	// Text says that the column holds text. It changes how the order is described, not the order.
	Text bool `json:"text,omitzero"`
}

// IsZero reports whether the rows keep their order.
func (s Sort) IsZero() bool { return s == Sort{} }

func (s Sort) direction() string {
	switch {
	case s.Text && s.Descending:
		return "as text, Z to A"
	case s.Text:
		return "as text, A to Z"
	case s.Descending:
		return "highest first"
	}
	return "lowest first"
}

// check refuses a Spec with a field that its form would ignore, since the
// view would then be wider than it reads.
func (s Spec) check() error {
	picks := len(s.Columns) > 0 || len(s.Filters) > 0 || s.SkipRagged || s.ByStatus || !s.Group.IsZero()
	ranks := !s.Sort.IsZero() || s.Limit != 0
	switch {
	case !slices.Contains([]Form{Whole, Table, Statistics, Lines, Failures}, s.Form):
		return fmt.Errorf("unknown form of view %q", s.Form)
	case len(s.Withheld) > 0 && s.Form != Table && s.Form != Statistics:
		return errors.New("whole lines hold the private columns too: add those, or choose a table view")
	case picks && s.Form != Table && s.Form != Statistics:
		return errors.New("columns and filters need a table or statistics view")
	case ranks && s.Form != Table:
		return errors.New("a sort or a limit needs a table view")
	case s.Limit < 0:
		return errors.New("the limit is negative")
	case (s.From != 0 || s.To != 0) && s.Form != Lines:
		return errors.New("a range of lines needs a lines view")
	case s.Form == Lines && (s.From < 1 || s.To < s.From):
		return fmt.Errorf("lines %d to %d is not a range", s.From, s.To)
	}
	return nil
}

// String describes the view to the agent, in under 500 bytes. It holds no
// filter's value and names no column that the view leaves out.
func (s Spec) String() string { return s.describe(false) }

// Of returns words, from String or Describe, unless the view is the whole of an archive: that gives less than they say.
func (s Spec) Of(kind Kind, words string) string {
	if kind == Archive && s.Form == Whole && s.Member == "" {
		return "the list of members: names and sizes, no content"
	}
	return words
}

// Describe describes the view to the operator, in full.
func (s Spec) Describe() string { return s.describe(true) }

func (s Spec) describe(full bool) string {
	var text string
	switch s.Form {
	case Table:
		text = s.describeRows(full) + ", " + s.describeColumns(full)
	case Statistics:
		text = "statistics only, of " + s.describeColumns(full) + " over " + s.describeRows(full)
	case Lines:
		text = fmt.Sprintf("lines %d to %d", s.From, s.To)
	case Failures:
		text = "the failing trials' lines (every ERROR record)"
	default:
		if text = "all"; s.Member == "" {
			text = "the whole artifact"
		}
	}
	if !s.Group.IsZero() {
		text += ", grouped over " + s.nameOver(full) + " (mean, standard deviation and count)"
	}
	if s.SkipRagged {
		text += ", ragged rows left out"
	}
	if s.Member != "" {
		text += " of member " + shorten(s.Member)
	}
	if s.Errors {
		text += ", and the failed trials' error lines"
	}
	return text
}

func (s Spec) describeRows(full bool) string {
	noun, finished := "row", "passed trials"
	if !s.Group.IsZero() {
		noun, finished = "setting", "complete settings"
	}
	text := "all " + noun + "s"
	if s.Limit == 1 {
		text = "the first " + noun
	} else if s.Limit > 1 {
		text = "the first " + Count(int64(s.Limit), noun)
	}
	if !s.Sort.IsZero() {
		name := shorten(s.Sort.Column.String())
		if !full && s.mayLeaveOut(s.Sort.Column) {
			name = "a withheld column"
		}
		text += " by " + name + ", " + s.Sort.direction()
	}
	// That some trial did not pass is a result, so only a view that shows it says so.
	switch {
	case !s.ByStatus || !full && s.mayLeaveOut(Column{Name: StatusColumn}):
	case s.Form == Statistics:
		text += " but stopped trials"
	case s.Limit > 0:
		text += ", " + finished + " only"
	default:
		text += ", " + finished + " first"
	}
	switch {
	case len(s.Filters) == 0:
		return text
	case full:
		return text + " where " + join(s.Filters, " and ")
	}
	return text + ", filtered by the operator"
}

// nameOver names the parameter that is grouped over. No view holds it, but the agent knows it unless it is private.
func (s Spec) nameOver(full bool) string {
	if !full && s.withholds(s.Group.Over) {
		return "a withheld column"
	}
	return shorten(s.Group.Over.String())
}

func (s Spec) mayLeaveOut(c Column) bool {
	return len(s.Columns) > 0 && !slices.Contains(s.Columns, c) || s.withholds(c)
}

func (s Spec) withholds(c Column) bool {
	return slices.ContainsFunc(s.Withheld, func(name string) bool { return strings.EqualFold(columnName(name), c.Name) })
}

func (s Spec) describeColumns(full bool) string {
	switch {
	case len(s.Columns) > 0 && full && len(s.Columns) <= 6:
		return "only " + join(s.Columns, ", ")
	case len(s.Columns) > 0:
		return Count(int64(len(s.Columns)), "chosen column")
	case len(s.Withheld) == 0:
		return "all columns"
	case full:
		return "all columns but the private " + listNames(s.Withheld)
	}
	return "all columns but the private ones"
}

func join[T fmt.Stringer](items []T, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.String()
	}
	return strings.Join(words, separator)
}

// shorten bounds a name from an artifact.
func shorten(name string) string {
	const maxName = 120
	if len(name) <= maxName {
		return name
	}
	return strings.ToValidUTF8(name[:maxName], "") + "…"
}

// Count writes a number with its noun: "1 row", "1,200 rows".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
