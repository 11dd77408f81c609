package remote

import "testing"

func TestBacklogCountsWhatItCannotHold(t *testing.T) {
	var b backlog
	for range maxBacklog + 7 {
		b.note(Record{Result: Success})
	}
	records := b.peek(false, func(r Record) Record { return r })
	if last := records[len(records)-1]; len(records) != maxBacklog+1 || last.Action != ActionDropped || last.Count != 7 {
		t.Errorf("%d records, the last %+v", len(records), last)
	}
}
