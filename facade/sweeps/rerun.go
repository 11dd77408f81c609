package sweeps

import (
	"context"
	"errors"
	"fmt"

	"glados-agent/facade"
	"glados-agent/internal/home"
)

// Rerun runs one finished trial again or, with nil, those that have failed, as a new experiment of the operator's
// with the same code and access. It returns that one's id. The log says neither which trials nor how many.
func (x *Experiments) Rerun(ctx context.Context, id string, trial *int64) (rerunID string, err error) {
	e := x.inScope(localScope, id)
	of, name := e.Submission, e.Name+", retry"
	if of.ID == "" {
		return "", errors.New("only a trial of the embedded engine can be run again")
	}
	if trial != nil {
		name = fmt.Sprintf("%s, trial %d again", e.Name, *trial)
	}
	if err := x.host.Home.CheckSandboxes(home.Protected{Data: of.Access.Folders()}); err != nil {
		return "", err
	}
	plan, err := x.engine.PlanRerun(id, trial) // unrecorded, since its error would tell how the trials fared
	if err != nil {
		return "", err
	}
	err = x.host.Do(facade.Action{Name: "rerun", IDs: facade.IDs{Bundle: of.BundleID, Experiment: id}}, func() error {
		created, err := x.engine.SubmitRerun(plan, name)
		if err != nil {
			return err
		}
		s := Submission{
			ID: created, Scope: localScope, BundleID: of.BundleID, BundleName: of.BundleName, Revision: of.Revision, Access: of.Access, Source: of.Source,
			Name: name, Tags: of.Tags, Parameters: of.Parameters, Search: of.Search, Columns: of.Columns, Private: []string{},
			Trials: x.engine.Progress(created).Total, Started: true, StartedAt: x.host.Now(),
		}
		if err = x.host.DB.Commit(x.ledger.own.Put(created, s)); err == nil {
			err = x.engine.Start(ctx, created)
		}
		if err != nil {
			return errors.Join(err, x.engine.Delete(ctx, created), x.host.DB.Commit(x.ledger.own.Delete(created)))
		}
		rerunID = created
		return nil
	})
	return rerunID, err
}
