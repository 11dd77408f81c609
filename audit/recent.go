package audit

// maxRecent is how many records a Log keeps in memory.
const maxRecent = 500

// ring holds the latest records.
type ring struct {
	records [maxRecent]Record
	added   int
}

func (g *ring) add(r Record) *Record {
	slot := &g.records[g.added%maxRecent]
	*slot = r
	g.added++
	return slot
}

// last returns the latest record, or the zero Record.
func (g *ring) last() Record { return g.records[(g.added+maxRecent-1)%maxRecent] }

// Recent returns the latest n records, at most 500, oldest first. It reads no
// file. It includes those of earlier runs, and those that are not yet durable.
func (l *Log) Recent(n int) []Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := make([]Record, max(0, min(n, l.recent.added, maxRecent)))
	for i := range records {
		records[i] = l.recent.records[(l.recent.added-len(records)+i)%maxRecent]
	}
	return records
}
