package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/visible"
)

const zonedTime = time.DateTime + " MST"

type serverAuditOptions struct {
	since, until, user, agent string
	json                      bool
}

func newServerAuditCommand() *cobra.Command {
	var o serverAuditOptions
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show what users and their agents did through the server",
		Long: `Show what users and their agents did through the server, oldest first.

A time is a day (2027-01-05), a local time (2027-01-05 14:30), an RFC 3339 time,
or an age (90m, 48h). A day given to --until is included. Outages that overlap
the period are always shown.`,
		Example: `  glados-agent server audit --since 2027-01-05 --until 2027-01-05
  glados-agent server audit --since 48h --user alice --agent claude --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := o.filter(time.Now())
			if err != nil {
				return err
			}
			return withDatabase(func(db *mongo.Database) error { return o.run(cmd, db, filter) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.since, "since", "", "only records from this `time` on")
	flags.StringVar(&o.until, "until", "", "only records before this `time`")
	flags.StringVar(&o.user, "user", "", "only the records of this GLADOS user: a `name`, an email address or an id")
	flags.StringVar(&o.agent, "agent", "", "only the records of the agent with this `name`")
	flags.BoolVar(&o.json, "json", false, "print one JSON object for each record")
	return cmd
}

func (o serverAuditOptions) filter(now time.Time) (f remote.Filter, err error) {
	f.Agent = o.agent
	if f.Since, err = parseMoment("--since", o.since, now, 0); err != nil {
		return f, err
	}
	if f.Until, err = parseMoment("--until", o.until, now, 1); err == nil && o.until != "" && !f.Since.Before(f.Until) {
		err = errors.New("--until must be later than --since")
	}
	return f, err
}

// parseMoment reads a flag's time. A bare day means its start, after adding days.
func parseMoment(flag, text string, now time.Time, days int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day.AddDate(0, 0, days), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, hint(fmt.Errorf("%s: %q is not a time", flag, text), `write 2027-01-05, "2027-01-05 14:30", 2027-01-05T14:30:00Z or 48h`)
}

func (o serverAuditOptions) run(cmd *cobra.Command, db *mongo.Database, filter remote.Filter) error {
	retention, err := remote.RetentionOf(cmd.Context(), db)
	if err != nil {
		return err
	}
	users, err := mongostore.Users(cmd.Context(), db)
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: showing ids, since users' names cannot be read:", visible.Text(err.Error()))
	}
	if filter.UserIDs, err = idsOfUser(users, o.user); err != nil {
		return err
	}
	byID := map[string]glados.User{}
	for _, user := range users {
		byID[user.ID] = user
	}
	out, count := bufio.NewWriter(cmd.OutOrStdout()), 0
	err = remote.Read(cmd.Context(), db, filter, func(r remote.Record) error {
		count++
		return o.print(out, r, byID[r.UserID])
	})
	if err := errors.Join(err, out.Flush()); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Records shown: %d. %s\n", count, describeRetention(retention, filter.Since))
	return nil
}

// idsOfUser returns every match, since names need not be unique. An id also finds a deleted user's records.
func idsOfUser(users []glados.User, who string) (ids []string, err error) {
	if who == "" {
		return nil, nil
	}
	for _, user := range users {
		if strings.EqualFold(user.Name, who) || strings.EqualFold(user.Email, who) {
			ids = append(ids, user.ID)
		}
	}
	if _, err := bson.ObjectIDFromHex(who); err == nil {
		ids = append(ids, who)
	}
	if ids == nil {
		return nil, fmt.Errorf("no GLADOS user has the name or email address %q", who)
	}
	return ids, nil
}

func describeRetention(retention remote.Retention, since time.Time) string {
	oldest := "The collection reaches back to " + retention.Oldest.Local().Format(zonedTime)
	switch {
	case retention.Oldest.IsZero():
		return "The collection is empty."
	case !retention.RolledOver:
		return oldest + ", when it was created."
	case since.Before(retention.Oldest):
		return oldest + ".\nwarning: it has rolled over, and the earlier records that were asked for are overwritten."
	}
	return oldest + "; it has rolled over, and earlier records are overwritten."
}

func (o serverAuditOptions) print(w io.Writer, r remote.Record, user glados.User) error {
	if o.json {
		return printVisibleJSON(w, struct {
			remote.Record
			Name  string `json:"user_name,omitzero"`
			Email string `json:"user_email,omitzero"`
		}{r, user.Name, user.Email})
	}
	line := fmt.Sprintf("%s  %-16s %-10s %-16s %-7s", r.Time.Local().Format(zonedTime), cmp.Or(user.Name, r.UserID, "-"), cmp.Or(r.Agent, "-"), r.Action, r.Result)
	for _, field := range [][2]string{{"error", r.Error}, {"experiment", r.ExperimentID}, {"file", r.FileID}, {"github", r.GitHubID}} {
		if field[1] != "" {
			line += " " + field[0] + "=" + field[1]
		}
	}
	if r.Count > 0 {
		line += fmt.Sprint(" count=", r.Count)
	}
	if !r.Since.IsZero() {
		line += " since " + r.Since.Local().Format(zonedTime)
	}
	if r.Detail != "" {
		line += " (" + r.Detail + ")"
	}
	_, err := fmt.Fprintln(w, visible.Text(strings.TrimSpace(line)))
	return err
}
