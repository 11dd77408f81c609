package mongostore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"glados-agent/internal/glados"
)

// GLADOS's backend accepts a start before it makes the job, drops a failure to make it, and cannot
// be asked about jobs. So a start is sent again while the experiment stays CREATED. That cannot run
// it twice: Kubernetes refuses a second job of a name, and a runner's first act is to say RUNNING.

const (
	// ResendPeriod is how often ResendStarts should be called.
	ResendPeriod = 2 * time.Second
	// maxResends, with pauses that double from backendTimeout, covers about an hour and a half.
	maxResends = 9
	// resendWindow keeps a start from long ago from running unasked.
	resendWindow = 2 * time.Hour
)

// ResendStarts sends again each accepted start whose runner is overdue.
func (s *Store) ResendStarts(ctx context.Context) error {
	docs, err := findAll(ctx, s.experiments, bson.M{
		"status": glados.Created, claimField + ".sent": true,
		claimField + ".atEpochMillis": bson.M{"$gt": time.Now().Add(-resendWindow).UnixMilli()},
	}, experimentFields)
	for _, doc := range docs {
		e := record(doc)
		if held := e.claim(); e.status() == glados.Created && held.Resends < maxResends && held.age() >= backendTimeout<<max(held.Resends, 0) {
			if failure := s.resend(ctx, e); !errors.Is(failure, errOvertaken) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

// resend keeps the claim whatever happens, since an earlier job may exist.
func (s *Store) resend(ctx context.Context, e record) error {
	doc, mine := bson.Raw(e), newClaim()
	mine.Sent, mine.Resends = true, e.claim().Resends+1
	id := idOf(doc).Hex()
	inTime, cancel := context.WithTimeout(ctx, backendTimeout)
	defer cancel()
	condition := owned(glados.User{ID: text(doc, "creator")}, id, e.unchanged())
	if err := s.updateIf(inTime, condition, bson.M{"$set": bson.M{claimField: mine}}, errOvertaken); err != nil {
		return err
	}
	if err := s.checkNotShadowed(inTime, text(doc, "file")); err != nil {
		return err
	}
	err := s.backend.start(inTime, id)
	if err == nil && mine.Resends >= maxResends {
		return fmt.Errorf("%w: the backend has accepted the start of %s %d times, and no runner has appeared", glados.ErrUnknown, id, mine.Resends+1)
	}
	return err
}
