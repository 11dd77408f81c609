package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"glados-agent/audit"
	"glados-agent/internal/visible"
)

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
