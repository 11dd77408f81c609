package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"glados-agent/audit"
	"glados-agent/internal/visible"
)

func newAuditCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Check or read the audit log",
		Example: "  glados-agent audit verify\n  glados-agent audit tail -f",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newAuditVerifyCommand(a), newAuditTailCommand(a))
	return cmd
}

func newAuditVerifyCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the log's chain, and name the first bad record",
		Long: `Check that no record was changed, dropped, repeated, moved or cut from the end.
It needs the passphrase, changes nothing, and works while a console runs.`,
		Example: "  glados-agent audit verify\n  glados-agent audit verify --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			vault, err := a.unlock()
			if err != nil {
				return err
			}
			report, err := audit.Verify(cmd.Context(), string(a.home), vault.AuditKey())
			if err != nil && report.FaultCount == 0 {
				return explainNoLog(err)
			}
			if err != nil {
				err = hint(err, "keep a copy of the home as evidence; new records are still chained and checked")
			}
			if asJSON {
				return errors.Join(err, printReportJSON(cmd.OutOrStdout(), report))
			}
			printReport(cmd.OutOrStdout(), report)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func explainNoLog(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return hint(err, `the log begins with the first run of "glados-agent"; for another home, pass --home`)
	}
	return err
}

func printReport(w io.Writer, report audit.Report) {
	for _, fault := range report.Faults {
		fmt.Fprintf(w, "line %d: %s\n", fault.Line, visible.Text(fault.Reason))
	}
	if more := report.FaultCount - int64(len(report.Faults)); more > 0 {
		fmt.Fprintf(w, "and %d more\n", more)
	}
	if report.FaultCount > 0 {
		fmt.Fprintf(w, "broken: faults %d, authentic records %d\n", report.FaultCount, report.Records)
	} else {
		fmt.Fprintf(w, "ok: the chain is whole; records %d, head %s\n", report.Records, cmp.Or(report.Head.MAC, "none"))
	}
	if report.Unfinished {
		fmt.Fprintln(w, "the last line is unfinished, and was not counted")
	}
}

func printReportJSON(w io.Writer, r audit.Report) error {
	return printVisibleJSON(w, struct {
		OK         bool          `json:"ok"`
		Records    int64         `json:"records"`
		HeadSeq    uint64        `json:"head_seq"`
		HeadMAC    string        `json:"head_mac"`
		Unfinished bool          `json:"unfinished"`
		FaultCount int64         `json:"fault_count"`
		Faults     []audit.Fault `json:"faults"`
	}{r.FaultCount == 0, r.Records, r.Head.Seq, r.Head.MAC, r.Unfinished, r.FaultCount, r.Faults})
}

// printVisibleJSON prints one line, in which what a terminal would obey or hide is escaped.
func printVisibleJSON(w io.Writer, value any) error {
	text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(text) {
		if !visible.Hidden(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(w, line.String())
	return err
}

type tailOptions struct {
	lines          int
	follow, asJSON bool
	filter         audit.Filter
}

func newAuditTailCommand(a *app) *cobra.Command {
	var o tailOptions
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Show, filter and follow the log",
		Long: `Show the latest records that match every filter given, in local time.
It needs no passphrase, and so cannot tell a forged record: "audit verify" does.`,
		Example: "  glados-agent audit tail -f\n  glados-agent audit tail --agent claude --result failure -n 100 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.lines < 0 {
				return fmt.Errorf("--lines is %d; it must be 0 or more", o.lines)
			}
			if !slices.Contains([]audit.Result{"", audit.Pending, audit.Success, audit.Failure}, o.filter.Result) {
				return fmt.Errorf("--result is %q; it must be pending, success or failure", o.filter.Result)
			}
			err := o.run(cmd.Context(), string(a.home), bufio.NewWriter(cmd.OutOrStdout()))
			if o.follow && errors.Is(err, context.Canceled) {
				return nil
			}
			return explainNoLog(err)
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.lines, "lines", "n", 20, "show the last `N` matching records")
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on to show new records as they arrive")
	flags.BoolVar(&o.asJSON, "json", false, "print each record as a line of JSON")
	flags.StringVar(&o.filter.Agent, "agent", "", "only records of the agent with this `name`")
	flags.StringVar(&o.filter.Action, "action", "", "only records of the tool or operator's act with this `name`")
	flags.StringVar((*string)(&o.filter.Result), "result", "", "only records with this `result`: pending, success or failure")
	flags.StringVar(&o.filter.Text, "grep", "", "only records that hold this `text`, in any letter case")
	return cmd
}

func (o tailOptions) run(ctx context.Context, dir string, w *bufio.Writer) error {
	reader, err := audit.OpenReader(dir)
	if err != nil {
		return err
	}
	show := func(entries []audit.Entry) error { return o.print(w, entries) }
	end, err := reader.Tail(ctx, o.lines, o.filter, show)
	if err != nil || !o.follow {
		return err
	}
	return reader.Follow(ctx, end, o.filter, show)
}

func (o tailOptions) print(w *bufio.Writer, entries []audit.Entry) error {
	for _, entry := range entries {
		if !o.asJSON {
			fmt.Fprintln(w, visible.Text(recordLine(entry.Record)))
		} else if err := printVisibleJSON(w, entry.Record); err != nil {
			return err
		}
	}
	return w.Flush()
}

func recordLine(r audit.Record) string {
	line := fmt.Sprintf("%6d  %s  %-10s  %-18s  %-7s", r.Seq, r.Time.Local().Format(time.DateTime), cmp.Or(r.Agent, "-"), r.Action, r.Result)
	for _, remark := range r.Remarks() {
		line += "  " + remark
	}
	return line
}
