package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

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
