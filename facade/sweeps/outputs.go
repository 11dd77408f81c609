package sweeps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// outputs is the facade.Producer of experiments' results, curves, logs and archives.
type outputs struct {
	experiments *Experiments
	bundles     *Bundles
}

func (x *Experiments) artifactOf(scope, id string, kind view.Kind) handoff.Artifact {
	e := x.inScope(scope, id)
	return handoff.Artifact{
		Origin:  handoff.Origin{Scope: scope, ID: id, Series: e.Submission.BundleID, Kind: kind},
		Columns: e.Submission.Columns, Trials: cmp.Or(e.Submission.Trials, e.Total),
	}
}

var (
	errNotStarted = tools.Fail(tools.NotAvailable, "the experiment has not been started, so it has no outputs; call start_experiment")
	errNeverRan   = tools.Fail(tools.NotAvailable, "the experiment was cancelled before it started, so it will never have outputs")
	errNoCurves   = tools.Fail(tools.Unsupported, "a GLADOS server keeps no curves; request the results or the archive")
)

// request serves request_artifact. Its answer depends only on whether the experiment was started.
func (o *outputs) request(ctx context.Context, c *facade.Call, args *requestArgs) (p facade.Plan[tools.ArtifactRef], err error) {
	x, id := o.experiments, args.ExperimentID
	s := x.logins.session()
	c.IDs.Experiment = id
	if args.Kind == glados.Curves && s.Traits().Remote {
		return p, errNoCurves
	}
	if sub, _ := x.ledger.get(s.scope, id); !sub.Started || sub.Deleted {
		row := s.seen.row(id)
		if !row.Status.Ended() {
			if row, err = s.get(ctx, c.Agent, id, 0); err != nil {
				return p, err
			}
		}
		switch {
		case row.Status == glados.Created:
			return p, errNotStarted
		case row.Status == glados.Cancelled && row.StartedOn == 0:
			return p, errNeverRan
		}
	}
	a := x.artifactOf(s.scope, id, view.Kind(args.Kind))
	a.Reason = args.Reason
	p, err = x.host.Hold(c, a)
	p.Check, p.Begin = func() error { return s.charge(c.Agent) }, x.logins.stillCurrent(s)
	return p, err
}

// Wait implements facade.Producer.
func (o *outputs) Wait(ctx context.Context, origin handoff.Origin) {
	if origin.Scope == localScope {
		_ = o.experiments.engine.Wait(ctx, origin.ID) // the download then says what is wrong
		return
	}
	o.experiments.follower.awaitEnd(ctx, origin.Scope, origin.ID)
}

// logRetries is how often a log is asked for again, since GLADOS stores it only after it has reported the end.
const logRetries = 3

// Download implements facade.Producer.
func (o *outputs) Download(ctx context.Context, a handoff.Artifact) (io.ReadCloser, int64, error) {
	if a.Partial != "" && a.Agent == "" {
		body, err := o.experiments.engine.DownloadSoFar(a.Origin.ID, glados.Kind(a.Kind))
		return body, -1, err
	}
	s := o.experiments.logins.sessionFor(a.Scope)
	if s == nil {
		return nil, 0, errors.New("it is on another server or account; log in there to fetch it")
	}
	for try := 0; ; try++ {
		body, size, err := s.Download(onBehalfOf(ctx, a.Agent), a.Origin.ID, glados.Kind(a.Kind))
		if err = s.observe(err); !errors.Is(err, glados.ErrNotAvailable) {
			return body, size, forOperator(err)
		}
		late := a.Kind == view.Logs && a.Agent != "" && try < logRetries
		if !late || s.charge(facade.BrokerName) != nil || !work.Sleep(ctx, time.Second<<try) {
			return nil, 0, o.explainMissing(a, s.Traits())
		}
	}
}

func (o *outputs) explainMissing(a handoff.Artifact, t glados.Traits) error {
	where, why := "the server", "the run failed before it made any"
	if !t.Remote {
		where = "the engine"
	}
	switch e := o.experiments.inScope(a.Scope, a.Origin.ID); {
	case e.Status == glados.Cancelled:
		why = "the run was cancelled"
	case !e.Status.Ended():
		why = "the run has not ended"
	case e.CommonError == lostRace:
		why = "no trial ran"
	case a.Kind == view.Results && kindOf(t) == Stock:
		why = "stock GLADOS withholds them if any trial failed, and the log says why"
	}
	return problems[glados.ErrNotAvailable].Wrap(fmt.Errorf("%s has no %s: %s", where, a.Kind, why))
}

// Identify implements facade.Producer.
func (o *outputs) Identify(origin handoff.Origin) (string, facade.IDs) {
	e := o.experiments.inScope(origin.Scope, origin.ID)
	name := cmp.Or(e.Name, e.ID)
	if e.Failed > 0 {
		name += " (" + e.Outcome() + ")"
	}
	return name, facade.IDs{Experiment: origin.ID, Bundle: origin.Series}
}

// Failure implements facade.FailureReporter.
func (o *outputs) Failure(origin handoff.Origin) string {
	return o.experiments.inScope(origin.Scope, origin.ID).Trouble()
}

// Describe implements facade.Producer.
func (o *outputs) Describe(a handoff.Artifact) (d facade.Description) {
	e := o.experiments.inScope(a.Scope, a.Origin.ID)
	switch s := e.Submission; {
	case s.ID == "":
		d.Facts = []facade.Fact{{Label: "Experiment", Value: e.ID + ", not submitted through glados-agent"}}
	case s.Agent != a.Agent:
		d.Facts = append(submissionFacts(s), facade.Fact{Label: "Submitted by", Value: s.Agent})
	default:
		d.Facts = submissionFacts(s)
	}
	if e.CommonError != "" {
		d.Facts = slices.Insert(d.Facts, 0, facade.Fact{Label: cmp.Or(e.Outcome(), "Error"), Value: e.CommonError})
	}
	if a.Kind == view.Results && (e.Failed > 0 || e.Status == glados.Failed) {
		log := o.experiments.engine.Failures(e.ID)
		d.Log = io.NewSectionReader(strings.NewReader(log), 0, int64(len(log)))
	}
	s := e.Submission.Search
	d.Search = view.Search{Metric: s.Metric, Maximize: s.Goal == experiment.Maximize, Swept: s.Swept, LogScale: s.LogScale, RepeatOver: s.RepeatOver}
	if a.Kind == view.Results && a.Scope == localScope {
		d.Search.Curves = func(context.Context) (io.ReadCloser, error) {
			return o.experiments.engine.DownloadSoFar(e.ID, glados.Curves)
		}
	}
	if d.Private = e.Submission.Private; d.Private == nil {
		// Which columns are private was not stored, so all are but those that agents are told now.
		staged, _ := o.bundles.store.Get(a.Series)
		d.Private = slices.DeleteFunc(slices.Clone(a.Columns), func(column string) bool {
			return slices.ContainsFunc(staged.Offers, func(o experiment.Offer) bool { return strings.EqualFold(o.Name, column) })
		})
	}
	return d
}

func submissionFacts(s Submission) []facade.Fact {
	if s.Agent == "" {
		return append([]facade.Fact{{Label: "Source", Value: fmt.Sprintf("%s, %d trials, run by you", s.Source, s.Trials)}}, searchFacts(s)...)
	}
	return append([]facade.Fact{{Label: "Bundle", Value: fmt.Sprintf("%s, revision %d, %d trials", s.BundleName, s.Revision, s.Trials)}}, searchFacts(s)...)
}

func searchFacts(s Submission) (facts []facade.Fact) {
	if search := s.Search.Describe(); search != "" {
		facts = append(facts, facade.Fact{Label: "Search", Value: search})
	}
	return append(facts, facade.Fact{Label: "Parameters", Value: DescribeOverrides(s.Parameters)})
}
