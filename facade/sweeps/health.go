package sweeps

import (
	"context"
	"errors"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/keys/github"
)

const (
	healthPeriod = 5 * time.Second
	headPeriod   = time.Minute
)

// healthChecker keeps a server's traits current, and sends it the audit log's head.
// Stock GLADOS is asked once, in case it has been upgraded since the login.
type healthChecker struct {
	host   *facade.Host
	logins *Logins
	sent   map[string]sentHead // by scope
}

type sentHead struct {
	head audit.Head
	at   time.Time
}

func newHealthChecker(l *Logins) *healthChecker {
	return &healthChecker{l.host, l, map[string]sentHead{}}
}

func (h *healthChecker) run(ctx context.Context) {
	var tick <-chan time.Time
	for {
		select {
		case <-h.logins.switched:
			tick = nil
		case <-tick:
		case <-ctx.Done():
			// The server is told how far the log got, unless that would hold up the exit.
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			h.sendHeads(last, h.logins.session(), 0)
			return
		}
		s := h.logins.session()
		if !s.Traits().Remote {
			continue
		}
		// One stray 404 from a gateway makes our own server look like stock, so it goes on being asked.
		wasOurs := tick != nil || kindOf(s.Traits()) == Extended
		if h.checkHealth(ctx, s); wasOurs || kindOf(s.Traits()) == Extended {
			tick = time.After(healthPeriod)
		}
		h.sendHeads(ctx, s, headPeriod)
	}
}

func (h *healthChecker) checkHealth(ctx context.Context, s *session) {
	before := s.Traits()
	_, err := s.client.Health(ctx)
	if s.Traits() != before {
		h.host.Changed()
	}
	// This request carries no token, so its success says nothing of trouble with the login.
	if trouble := s.lastTrouble(); err != nil || errors.Is(trouble, glados.ErrUnavailable) && !errors.Is(trouble, github.ErrSignIn) {
		_ = s.observe(err)
	}
}

// sendHeads sends the head as it was at the start, since what this run has added would
// hide a rollback. After that it sends the current one, if it is new and the last is older than age.
func (h *healthChecker) sendHeads(ctx context.Context, s *session, age time.Duration) {
	if !s.Traits().RemoteAudit {
		return
	}
	atOpen, now := h.host.AuditHeads()
	if _, checked := h.sent[s.scope]; !checked {
		h.sendHead(ctx, s, atOpen)
	}
	if last, checked := h.sent[s.scope]; checked && now != last.head && time.Since(last.at) >= age {
		h.sendHead(ctx, s, now)
	}
}

// sendHead distrusts the home if the server has seen more of its log than it has. After a failure, the next round tries again.
func (h *healthChecker) sendHead(ctx context.Context, s *session, head audit.Head) {
	if head.Seq > 0 && !h.host.Damaged() {
		epoch, _ := h.logins.epochs.Get(onlyRow)
		name := facade.Digest(string(tools.Encode(h.host.Vault.Key("audit name v1"))), epoch)
		held, err := s.client.SendHead(ctx, glados.Head{Log: name, Seq: head.Seq, MAC: head.MAC})
		if err != nil {
			return
		}
		if held.Seq > head.Seq || held.Seq == head.Seq && held.MAC != head.MAC {
			h.host.Distrust(errors.New("the server has seen a later end of the audit log: this home was replaced with an older copy"))
		}
	}
	h.sent[s.scope] = sentHead{head, time.Now()}
}
