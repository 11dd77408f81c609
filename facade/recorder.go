package facade

import (
	"cmp"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// recorder writes the audit log.
type recorder struct {
	*audit.Log
	headAtOpen audit.Head
	repeats    *audit.Counter
}

// intent returns once the record is durable as pending (S-8). Only then
// does it give r the event id that the outcome will share: id, or a new one if that is empty.
func (l *recorder) intent(r *audit.Record, id string) error {
	intent := *r
	intent.EventID, intent.Result = cmp.Or(id, audit.NewEventID()), audit.Pending
	if err := l.Commit(intent); err != nil {
		return err
	}
	r.EventID = intent.EventID
	return nil
}

// outcome cannot refuse, since the effect has happened. If the log is down, Note keeps r until it is back.
func (l *recorder) outcome(r audit.Record) {
	if l.Commit(r) != nil {
		l.Note(r)
	}
}

func (l *recorder) refuse(name, reason string) {
	l.repeats.Note(audit.Record{Agent: recordedName(name), Action: "connect", Result: audit.Failure, Error: string(tools.Denied), Detail: reason}, "")
}

func recordedName(claimed string) string {
	if keys.CheckCallerName(claimed) != nil {
		return unknownName
	}
	return claimed
}

// Close first records what is still only counted.
func (l *recorder) Close() error {
	l.repeats.Flush()
	return l.Log.Close()
}
