package introspect

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"time"

	"glados-agent/internal/glados"
)

// GitHub gives an app 5,000 calls an hour in all. These are one replica's shares of them.
var (
	perUser = share{burst: 300, perHour: 400}
	// A token that has not been seen is charged to its sender's address and to all strangers, until it proves good.
	perAddress   = share{burst: 100, perHour: 200}
	allStrangers = share{burst: 300, perHour: 600}
)

const (
	// rememberBad is how long a token that was never good is refused without asking again.
	rememberBad = 10 * time.Minute
	// rememberOwner is how long after its last good check a token is charged to its user.
	rememberOwner = 7 * 24 * time.Hour
)

type share struct{ burst, perHour time.Duration }

// account is who pays for a check.
type account struct {
	share share
	name  string
}

func (a account) cost() time.Duration { return time.Hour / a.share.perHour }

type senderKey struct{}

// WithSender names the network address that a token came from.
func WithSender(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, senderKey{}, address)
}

// budget keeps any one user, and strangers, from spending the calls that all users need.
type budget struct {
	ask func(ctx context.Context, token string) (answer, error)
	now func() time.Time

	mu     sync.Mutex
	paidAt map[account]time.Time        // when the account will have its whole burst again
	owners map[[sha256.Size]byte]answer // by the token's hash; a bad token has no githubID
}

func (b *budget) check(ctx context.Context, token string) (answer, error) {
	key := sha256.Sum256([]byte(token))
	sender, _ := ctx.Value(senderKey{}).(string)
	strangers := []account{{perAddress, sender}, {allStrangers, ""}}
	known, err := b.admit(key, strangers)
	if err != nil {
		return answer{}, err
	}
	a, err := b.ask(ctx, token)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
		b.remember(key, a.githubID, rememberOwner)
	case !known && errors.Is(err, glados.ErrBadToken):
		b.remember(key, "", rememberBad)
		return a, err
	}
	if known {
		return a, err
	}
	if err == nil && !b.spend(account{perUser, a.githubID}) { // a new token does not bring a new share
		return answer{}, glados.ErrRateLimited
	}
	if !errors.Is(err, glados.ErrRateLimited) { // an outage at GitHub is not the sender's doing
		for _, payer := range strangers {
			b.paidAt[payer] = b.paidAt[payer].Add(-payer.cost())
		}
	}
	return a, err
}

// admit charges for a check before it is made, and reports whether the token's user is known.
func (b *budget) admit(key [sha256.Size]byte, strangers []account) (known bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	owner, payers := b.owners[key], strangers
	if known = b.now().Before(owner.expiry); known && owner.githubID == "" {
		return false, glados.ErrBadToken
	} else if known {
		payers = []account{{perUser, owner.githubID}}
	}
	if !b.spend(payers...) {
		return false, glados.ErrRateLimited
	}
	return known, nil
}

// spend charges all of the accounts, or none.
func (b *budget) spend(payers ...account) bool {
	now := b.now()
	debt := func(a account) time.Duration { return max(b.paidAt[a].Sub(now), 0) + a.cost() }
	for _, a := range payers {
		if debt(a) > a.share.burst*a.cost() {
			return false
		}
	}
	if len(b.paidAt) >= maxCached {
		maps.DeleteFunc(b.paidAt, func(_ account, at time.Time) bool { return at.Before(now) })
	}
	for _, a := range payers {
		b.paidAt[a] = now.Add(debt(a))
	}
	return true
}

func (b *budget) remember(key [sha256.Size]byte, githubID string, life time.Duration) {
	now := b.now()
	if len(b.owners) >= maxCached {
		maps.DeleteFunc(b.owners, func(_ [sha256.Size]byte, a answer) bool { return a.expiry.Before(now) })
	}
	b.owners[key] = answer{githubID, now.Add(life)}
}
