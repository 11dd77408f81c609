package facade

import (
	"time"

	"glados-agent/internal/glados"
)

// follow keeps the console's progress bars moving. It is idle while nothing
// runs, and leaves the second half of the hour's server calls to the agents.
func (b *Broker) follow() {
	pauses := map[ServerKind]time.Duration{Embedded: 100 * time.Millisecond, Extended: 5 * time.Second, Stock: 10 * time.Second}
	for {
		be, limit := b.backend.Load(), b.policy().Limits.ServerCallsPerHour
		if be.local() || b.serverCalls.Left(b.now(), limit) > limit/2 {
			// A failure shows in the console's status, through heard.
			if be.listed() {
				_ = b.refresh(b.ctx, be, brokerName, append(b.running(be), be.takeStale()...))
			} else {
				_, _ = b.list(b.ctx, be, brokerName, glados.AllTitles)
			}
			b.settleAll(b.ctx, be)
		}
		if !sleep(b.ctx, pauses[be.kind()]) {
			return
		}
		if be.local() || len(b.running(be)) == 0 && b.journal.Len() == 0 {
			select {
			case <-b.progress:
			case <-b.ctx.Done():
				return
			}
		}
	}
}
