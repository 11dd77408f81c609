package remote

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// ExchangeHead returns the furthest head held for this user's log, and stores
// the new one. One that is behind, or differs at the same place, is recorded as a rollback.
func (l *Log) ExchangeHead(ctx context.Context, userID string, head Head) (Head, error) {
	var held Record
	err := l.attempt(ctx, func(ctx context.Context, _ Record) error {
		err := l.sink.FindOne(ctx, bson.M{"head.log": head.Log, "user_id": userID, "action_type": ActionHead},
			options.FindOne().SetSort(bson.M{"head.seq": -1})).Decode(&held)
		if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		r := Record{Action: ActionHead, Result: Success, UserID: userID, Head: head}
		if head != held.Head && head.Seq <= held.Head.Seq {
			r.Action, r.Result = ActionRollback, Failure
			r.Detail = fmt.Sprintf("the local log ends at record %d, and does not lead to the record %d seen before", head.Seq, held.Head.Seq)
		}
		return l.sink.insert(ctx, l.stamp(r))
	})
	return held.Head, err
}
