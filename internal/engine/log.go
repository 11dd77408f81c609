package engine

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	levelInfo    = "INFO"
	levelWarning = "WARNING"
	levelError   = "ERROR"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// logRecord is one record in GLADOS's form. The message may run over several lines.
func logRecord(unixMilli int64, level, message string) string {
	message = strings.TrimRight(lineEnds.Replace(strings.ToValidUTF8(message, "\uFFFD")), "\n")
	return time.UnixMilli(unixMilli).Format("2006-01-02T15:04:05.000-07:00") + " | " + level + " | glados.experiment | " + message + "\n"
}

func openingRecords(row experimentRow) string {
	return logRecord(row.StartedOn, levelInfo, fmt.Sprintf("Running %q with the embedded engine", row.Executable)) +
		logRecord(row.StartedOn, levelInfo, fmt.Sprintf("There are %d trials", row.Total))
}

func startRecord(trial, started int64) string {
	return logRecord(started, levelInfo, fmt.Sprintf("Started trial %d", trial))
}

// endRecords begins a message with "Trial#" for a failure alone, so that those can be counted.
func (r record) endRecords() string {
	if r.failed() {
		return logRecord(r.Ended, levelError, fmt.Sprintf("Trial#%d %s\n%s", r.Trial, r.Cause, r.printed()))
	}
	var text strings.Builder
	for _, warning := range r.Warnings {
		text.WriteString(logRecord(r.Ended, levelWarning, fmt.Sprintf("In trial %d, %s", r.Trial, warning)))
	}
	if r.Status == statusStopped {
		return text.String() + logRecord(r.Ended, levelInfo, fmt.Sprintf("Stopped trial %d early", r.Trial))
	}
	return text.String() + logRecord(r.Ended, levelInfo, fmt.Sprintf("Finished trial %d", r.Trial))
}

// printed is the end of a failed trial's output. Its stderr comes last, where a reader looks for the error.
func (r record) printed() string {
	switch {
	case r.Stdout == "":
		return r.Stderr
	case r.Stderr == "":
		return "stdout:\n" + r.Stdout
	}
	return "stdout:\n" + r.Stdout + "\nstderr:\n" + r.Stderr
}

func (o *outputs) writeLog(w io.Writer) error {
	if _, err := io.WriteString(w, openingRecords(o.row)); err != nil {
		return err
	}
	err := o.each(func(rec record) error {
		_, err := io.WriteString(w, startRecord(rec.Trial, rec.Started)+rec.endRecords())
		return err
	})
	if err != nil {
		return err
	}
	closing, err := o.closingRecords()
	if err == nil {
		_, err = io.WriteString(w, closing)
	}
	return err
}

func (o *outputs) faultRecord() string {
	if o.row.Fault == "" {
		return ""
	}
	return logRecord(o.row.EndedOn, levelError, "The trials could not be run: "+o.row.Fault)
}

func (o *outputs) closingRecords() (string, error) {
	row, text := o.row, o.faultRecord()
	if o.manifest.Scatter {
		plot, err := o.scatter()
		if err != nil {
			return "", err
		}
		if plot.problem != "" {
			text += logRecord(row.EndedOn, levelWarning, "There is no scatter plot: "+plot.problem)
		}
	}
	summary := fmt.Sprintf("Experiment %s is %s: %d passed, %d failed", row.ID, row.Status, row.Passed, row.failed())
	if row.Stopped > 0 {
		summary += fmt.Sprintf(", %d stopped early", row.Stopped)
	}
	if row.Finished < row.Total {
		summary += fmt.Sprintf(", %d not run", row.Total-row.Finished)
	}
	return text + logRecord(row.EndedOn, levelInfo, summary), nil
}
