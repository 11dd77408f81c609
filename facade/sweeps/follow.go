package sweeps

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/work"
	"glados-agent/internal/glados"
)

// follower polls a server's listing for the console's progress bars, and for the artifacts that wait
// for a run to end. It is idle while nothing runs, and leaves half of the hour's server calls to the agents.
type follower struct {
	host    *facade.Host
	ledger  *ledger
	logins  *Logins
	settler *settler

	watched   atomic.Bool // a console is open
	waiters   atomic.Int64
	abandoned sync.Map // by submissionKey, for runs that are not in the ledger too
}

func (f *follower) run(ctx context.Context) {
	for {
		s := f.logins.session()
		busy := f.waiters.Load() > 0 || f.watched.Load() && (len(f.ledger.runningIn(s.scope)) > 0 || f.ledger.journal.Len() > 0)
		if !s.Traits().Remote || !busy && (!f.watched.Load() || !s.seen.stale()) {
			select {
			case <-f.ledger.changed:
				continue
			case <-ctx.Done():
				return
			}
		}
		if s.quotaLeft() > f.host.Policy().Limits.ServerCallsPerHour/2 {
			_, _ = s.list(ctx, facade.BrokerName, glados.AllTitles) // a failure shows in the console's status
			f.settler.settleAll(ctx, s)
		}
		pause := 5 * time.Second
		if kindOf(s.Traits()) == Stock || s.lastTrouble() != nil {
			pause *= 2 // each request spends one of the user's GitHub calls
		}
		if !work.Sleep(ctx, pause) {
			return
		}
	}
}

// awaitEnd returns once a server's experiment has been seen to end, or can no longer be followed.
func (f *follower) awaitEnd(ctx context.Context, scope, id string) {
	over := func() bool {
		s := f.logins.sessionFor(scope)
		if s == nil {
			return true
		}
		sub, ours := f.ledger.get(scope, id)
		row := s.seen.row(id)
		_, abandoned := f.abandoned.Load(submissionKey(scope, id))
		return abandoned || sub.Ended || row.Status.Ended() || !ours && row.ID == "" && !s.seen.stale()
	}
	if over() {
		return
	}
	f.waiters.Add(1)
	defer f.waiters.Add(-1)
	f.ledger.changed.Send()
	for !over() && ctx.Err() == nil { // this reads only memory
		work.Sleep(ctx, 100*time.Millisecond)
	}
}
