package facade

import (
	"context"
	"errors"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/keys/github"
)

const (
	healthPeriod = 5 * time.Second
	headPeriod   = time.Minute
)

// watchServer keeps a server's health current, and sends it the audit log's head.
// Stock GLADOS is asked once, in case it has been upgraded since the login.
func (b *Broker) watchServer() {
	sent := map[string]sentHead{} // by scope
	var tick <-chan time.Time
	for {
		select {
		case <-b.relogin:
			tick = nil
		case <-tick:
		case <-b.ctx.Done():
			b.sendLastHead(sent)
			return
		}
		be := b.backend.Load()
		if be.local() {
			continue
		}
		// One stray 404 from a gateway makes our own server look like stock, so it goes on being asked.
		wasOurs := tick != nil || !be.stock()
		b.checkHealth(be)
		if wasOurs || !be.stock() {
			tick = time.After(healthPeriod)
		}
		last, checked := sent[be.scope]
		head := b.log.Head()
		if !checked {
			head = b.foundHead // what this run has added would hide a rollback
		}
		due := !checked || head != last.head && time.Since(last.at) > headPeriod
		if due && be.lastHealth().RemoteAudit && b.sendHead(b.ctx, be, head) == nil {
			sent[be.scope] = sentHead{head, time.Now()}
		}
	}
}

type sentHead struct {
	head audit.Head
	at   time.Time
}

func (b *Broker) checkHealth(be *backend) {
	health, err := be.client.Health(b.ctx)
	if err == nil {
		be.setHealth(health)
	}
	// This request carries no token, so its success says nothing of trouble with the login.
	if err != nil || errors.Is(be.lastTrouble(), glados.ErrUnavailable) && !errors.Is(be.lastTrouble(), github.ErrSignIn) {
		_ = be.heard(err)
	}
}

// sendLastHead tells the server how far the log got, unless that would hold up the exit.
func (b *Broker) sendLastHead(sent map[string]sentHead) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	be := b.backend.Load()
	if !be.lastHealth().RemoteAudit {
		return
	}
	last, checked := sent[be.scope]
	if head := b.log.Head(); head != last.head && (checked || b.sendHead(ctx, be, b.foundHead) == nil) {
		_ = b.sendHead(ctx, be, head) // the next run tries again
	}
}

// sendHead distrusts the home if the server has seen more of its log than it has.
func (b *Broker) sendHead(ctx context.Context, be *backend, head audit.Head) error {
	if head.Seq == 0 || b.damaged() {
		return nil
	}
	// A repair begins a new epoch, so that the same rollback is not found for ever.
	epoch, _ := b.epochs.Get(onlyRow)
	name := digest(string(tools.Encode(b.opts.Vault.Key("audit name v1"))), epoch)
	held, err := be.client.SendHead(ctx, glados.Head{Log: name, Seq: head.Seq, MAC: head.MAC})
	if err == nil && (held.Seq > head.Seq || held.Seq == head.Seq && held.MAC != head.MAC) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.db.Distrust(errors.New("the server has seen a later end of the audit log: this home was replaced with an older copy"))
		b.reportDamage()
	}
	return err
}
