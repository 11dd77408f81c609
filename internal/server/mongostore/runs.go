package mongostore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"glados-agent/internal/glados"
)

// An experiment stays CREATED until its runner's pod is up, so its status cannot
// say that it has been started. A replica first claims the start in this field,
// which GLADOS ignores, and only then tells the backend.
const claimField = "agentStart"

// A runner that lives through Kubernetes' grace period overwrites the status
// of a cancelled experiment. So the time of the cancel is kept in this field too.
const cancelField = "agentCancelledAtEpochMillis"

type claim struct {
	Version int32  `bson:"v"`
	ID      string `bson:"id"`
	At      int64  `bson:"atEpochMillis"`
	Sent    bool   `bson:"sent"` // the backend has accepted the start
	Resends int32  `bson:"resends,omitempty"`
}

func newClaim() claim {
	return claim{Version: 1, ID: bson.NewObjectID().Hex(), At: time.Now().UnixMilli()}
}

// claimTTL is when a claim that was never confirmed may be taken over. Its
// holder's request has long since timed out. If that did make a job, either the
// status has moved on, or the job is still waiting and Kubernetes refuses a second of its name.
const claimTTL = 5 * time.Minute

var errOvertaken = errors.New("another writer came first")

func (e record) claim() (c claim) {
	_ = bson.Raw(e).Lookup(claimField).Unmarshal(&c) // none, if it is missing
	return c
}

func (c claim) age() time.Duration { return time.Since(time.UnixMilli(c.At)) }

// launched reports whether a job may exist, or have existed.
func (e record) launched() bool {
	neverRan := e.status() == glados.Created || e.status() == glados.Cancelled && e.row().StartedOn == 0
	return !neverRan || e.claim().ID != ""
}

// unchanged is the condition that no one has started, claimed or ended the experiment since e was read.
func (e record) unchanged() bson.M {
	condition := bson.M{"status": e.storedStatus(), claimField + ".id": bson.M{"$exists": false}}
	if id := e.claim().ID; id != "" {
		condition[claimField+".id"] = id
	}
	return condition
}

// Start has the experiment run once, however many replicas are asked.
// While another's start is under way, it waits to give that one's outcome.
func (s *Store) Start(ctx context.Context, user glados.User, id string) (err error) {
	poll(ctx, func() bool {
		err = s.tryStart(ctx, user, id)
		return !errors.Is(err, errOvertaken)
	})
	return err
}

func (s *Store) tryStart(ctx context.Context, user glados.User, id string) error {
	e, err := s.find(ctx, user, id, true)
	if err != nil {
		return err
	}
	switch held := e.claim(); {
	case e.status() == glados.Cancelled && !e.launched():
		return glados.ErrConflict
	case e.status() != glados.Created || held.Sent && held.age() < backendTimeout:
		return nil
	case held.Sent:
		return s.resend(ctx, e)
	case held.age() < backendTimeout:
		return errOvertaken
	case held.age() < claimTTL:
		return fmt.Errorf("%w: the backend never answered an earlier start", glados.ErrUnknown)
	}
	if err := s.checkNotShadowed(ctx, text(bson.Raw(e), "file")); err != nil {
		return err
	}
	return s.launch(ctx, user, id, e)
}

func (s *Store) launch(ctx context.Context, user glados.User, id string, e record) error {
	mine := newClaim()
	// Made before the claim, so that a replica that is paused past it sends nothing.
	inTime, cancel := context.WithTimeout(ctx, backendTimeout)
	defer cancel()
	if err := s.updateIf(inTime, owned(user, id, e.unchanged()), bson.M{"$set": bson.M{claimField: mine}}, errOvertaken); err != nil {
		return err
	}
	err := s.backend.start(inTime, id)
	// If these writes fail the claim stays unconfirmed, which is the safe side.
	stillMine := owned(user, id, bson.M{claimField + ".id": mine.ID})
	if err == nil {
		_ = s.updateIf(ctx, stillMine, bson.M{"$set": bson.M{claimField + ".sent": true}}, nil)
	} else if errors.Is(err, glados.ErrUnavailable) {
		_ = s.updateIf(ctx, stillMine, bson.M{"$unset": bson.M{claimField: ""}}, nil)
	}
	return err
}

// Cancel has the backend remove the job, then marks the experiment as the web app does.
func (s *Store) Cancel(ctx context.Context, user glados.User, id string) (err error) {
	poll(ctx, func() bool {
		err = s.tryCancel(ctx, user, id)
		return !errors.Is(err, errOvertaken)
	})
	return err
}

func (s *Store) tryCancel(ctx context.Context, user glados.User, id string) error {
	cancelled := bson.M{"$set": bson.M{"status": glados.Cancelled, "finished": true, cancelField: time.Now().UnixMilli()}}
	e, err := s.find(ctx, user, id, true)
	switch {
	case err != nil:
		return err
	case e.status() != glados.Created && e.status() != glados.Running:
		return glados.ErrConflict
	case !e.launched():
		return s.updateIf(ctx, owned(user, id, e.unchanged()), cancelled, errOvertaken)
	case e.status() == glados.Created && e.claim().Resends > 0 && e.claim().age() < backendTimeout:
		return errOvertaken // the repeated start could arrive after the job's removal, and make another
	}
	// The backend rejects a job that it does not have. One just started may not
	// have been made yet. Any other has crashed, and would say RUNNING for good.
	switch err := s.backend.cancel(ctx, id); {
	case errors.Is(err, errRejected) && e.status() == glados.Created && e.claim().age() < backendTimeout:
		return errOvertaken
	case err != nil && !errors.Is(err, errRejected):
		return err
	}
	// A start that was sent again meanwhile has changed the claim, and its job must go too.
	unfinished := e.unchanged()
	unfinished["status"] = bson.M{"$in": []glados.Status{glados.Created, glados.Running}}
	return s.updateIf(ctx, owned(user, id, unfinished), cancelled, errOvertaken)
}
