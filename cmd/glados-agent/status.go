package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/glados"
	"glados-agent/internal/visible"
)

// statusReport is what status prints. Its JSON is public.
type statusReport struct {
	Running bool `json:"running"`
	// The next five are set while a broker runs.
	PID      int       `json:"pid,omitzero"`
	Since    time.Time `json:"since,omitzero"`
	Headless bool      `json:"headless"`
	Console  bool      `json:"console"`
	HTTP     string    `json:"http,omitzero"`

	Version string        `json:"version"`
	Server  string        `json:"server,omitzero"`
	Runs    []runStatus   `json:"runs"`
	Jobs    []jobStatus   `json:"jobs,omitzero"`
	Waiting []waitingItem `json:"waiting"`
	Nodes   []nodeStatus  `json:"nodes,omitzero"`
}

type runStatus struct {
	ID       string      `json:"id"`
	Name     string      `json:"name"`
	Finished int64       `json:"finished"`
	Failed   int64       `json:"failed"`
	Trials   int64       `json:"trials"`
	Paused   string      `json:"paused,omitzero"`
	Jobs     []slurm.Job `json:"jobs,omitzero"`
}

// jobStatus is a resource's job that runs.
type jobStatus struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	Title string `json:"title"`
}

type waitingItem struct {
	Kind  string `json:"kind"`
	Agent string `json:"agent,omitzero"`
	Title string `json:"title"`
}

func newStatusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the broker, its runs and what waits for you",
		Example: "  glados-agent status\n  glados-agent status --json | jq .runs",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.inBroker(a.unlock, func(b broker) error {
				if a.service.lifetime == forOneCommand {
					if err := b.gate.WatchInbox(); err != nil {
						return err
					}
				}
				report := a.service.status(a.session.Zone())
				if asJSON {
					return printVisibleJSON(cmd.OutOrStdout(), report)
				}
				return report.print(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (s *service) status(zone *time.Location) statusReport {
	r := statusReport{Running: s.lifetime != forOneCommand, Version: version, Server: s.sweeps.Logins.Status().URL, Nodes: nodeStatuses(s.nodes)}
	runs := s.sweeps.Experiments.Running()
	if r.Running {
		r.PID, r.Since, r.HTTP = os.Getpid(), s.started.Truncate(time.Second).In(zone), s.agents.httpState().url()
		r.Headless, r.Console = s.lifetime == inForeground, s.seat.occupied()
	} else if !s.sweeps.Logins.Status().Remote {
		runs = pausedRuns(s.sweeps.Experiments)
	}
	for _, e := range runs {
		r.Runs = append(r.Runs, runStatus{e.ID, e.Name, e.Current, e.Failed, e.Total, e.Paused, e.Jobs})
	}
	for _, job := range s.resources.Jobs.Running() {
		r.Jobs = append(r.Jobs, jobStatus{job.ID, job.Agent, job.Title()})
	}
	for _, item := range s.gate.Queue.Items() {
		r.Waiting = append(r.Waiting, waitingItem{string(item.Kind), item.Agent, item.Title})
	}
	return r
}

// pausedRuns lists the runs that the engine will take up when a broker starts.
func pausedRuns(experiments *sweeps.Experiments) (runs []sweeps.Experiment) {
	ids, _ := experiments.IDs()
	for _, id := range ids {
		if e := experiments.Get(id); e.Status == glados.Running {
			e.Paused = "no broker runs"
			runs = append(runs, e)
		}
	}
	return runs
}

func (r statusReport) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(label, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", label, visible.Text(fmt.Sprintf(format, args...)))
	}
	if r.Running {
		row("Broker", "running since %s, as process %d", r.Since.Format(time.DateTime), r.PID)
		row("Console", "%s", map[bool]string{true: "open", false: `none; "glados-agent" opens one`}[r.Console])
		row("HTTP", "%s", cmp.Or(r.HTTP, "off"))
	} else {
		row("Broker", `not running; "glados-agent" starts it`)
	}
	row("Server", "%s", cmp.Or(r.Server, "the embedded engine"))
	for _, run := range r.Runs {
		text := fmt.Sprintf("%s: %d of %d trials", run.Name, run.Finished, run.Trials)
		if run.Failed > 0 {
			text += fmt.Sprintf(", %d failed", run.Failed)
		}
		if run.Paused != "" {
			text += "; paused: " + run.Paused
		}
		row("Run", "%s  %s", run.ID, text)
		for _, job := range run.Jobs {
			row("Slurm", "%s", job)
		}
	}
	if r.Runs == nil {
		row("Runs", "none")
	}
	for _, job := range r.Jobs {
		row("Job", "%s (%s)", job.Title, job.Agent)
	}
	for _, item := range r.Waiting {
		row("Waiting", "%s: %s (%s)", item.Kind, item.Title, cmp.Or(item.Agent, "no agent"))
	}
	if r.Waiting == nil {
		row("Waiting", "nothing")
	}
	for _, node := range r.Nodes {
		row("Node", "%s  %s", node.Name, node.summary())
	}
	return table.Flush()
}
