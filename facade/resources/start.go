package resources

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

var (
	errNoAction  = tools.Fail(tools.InvalidArgument, "action is not one that start_job may take on this resource; see list_resources")
	errParameter = tools.Fail(tools.InvalidArgument, "parameters names one that the resource does not have, or one twice; see list_resources")
	errReused    = tools.Fail(tools.InvalidArgument, "request_id was used for another job; use a new one")
	errBusy      = tools.Fail(tools.NotAvailable, "another job holds this resource; wait for its end with get_job, and try again")
)

// starter serves start_job.
type starter struct {
	host    *facade.Host
	catalog *Catalog
	jobs    *Jobs
}

func (s *starter) plan(_ context.Context, c *facade.Call, args *startArgs) (p facade.Plan[JobRef], err error) {
	slices.SortStableFunc(args.Parameters, func(a, b Argument) int { return strings.Compare(a.Name, b.Name) })
	job := Job{
		ID: state.NewID("job"), Agent: c.Agent, Resource: args.ResourceID, Action: args.Action, Parameters: args.Parameters,
		RequestID: args.RequestID, CallKey: c.Key(), ArtifactID: facade.NewArtifactID(),
	}
	if first, found := s.earlier(job); found && !first.sameCall(job) {
		return p, errReused
	} else if found {
		c.IDs = first.ids()
		return facade.Replay(JobRef{first.ID, first.ArtifactID}), nil
	}
	r, ok := s.catalog.find(args.ResourceID)
	if !ok {
		return p, errNoResource
	}
	c.IDs.Resource, job.Version, job.Target = r.ID, r.version(), string(r.Kind())+" "+cmp.Or(r.Unit, r.Compose, r.ID)
	if err := cmp.Or(job.check(r), s.checkFree(job)); err != nil {
		return p, err
	}
	hold, err := s.host.Hold(c, handoff.Artifact{
		ID: job.ArtifactID, Reason: args.Reason, Origin: handoff.Origin{ID: job.ID, Kind: view.Output, Series: series{r.ID, job.Action, ""}.String()},
	})
	p.Terms = job.terms(r, args.Reason)
	p.Begin = func() ([]state.Change, error) {
		_, outdated := s.catalog.current(r.ID, job.Version)
		job.Started = s.host.Now()
		return []state.Change{s.jobs.rows.Put(job.ID, job)}, cmp.Or(outdated, s.checkFree(job))
	}
	p.Act = func() (JobRef, error) {
		run := s.jobs.register(job.ID) // before the hold, which waits on it
		if _, err := hold.Act(); err != nil {
			return JobRef{}, errors.Join(err, s.jobs.withdraw(job.ID))
		}
		s.host.Go(func(ctx context.Context) { s.jobs.run(ctx, job, run) })
		return JobRef{job.ID, job.ArtifactID}, nil
	}
	return p, err
}

// earlier finds the job with the same request_id or key or, without one, the same call's while that is shown as running.
func (s *starter) earlier(job Job) (Job, bool) {
	if job.CallKey != "" {
		for other := range s.jobs.rows.Newest() {
			if other.Agent == job.Agent && other.CallKey == job.CallKey {
				return other, true
			}
		}
	}
	for other := range s.jobs.rows.Newest() {
		if other.Agent != job.Agent || other.RequestID != job.RequestID {
			continue
		}
		if job.RequestID != "" {
			return other, true
		}
		if other.sameCall(job) {
			return other, s.jobs.status(other.ID) == Running
		}
	}
	return Job{}, false
}

func (s *starter) checkFree(job Job) error {
	for row := range s.jobs.rows.Newest() {
		if row.Target != job.Target {
			continue
		}
		if now, last := s.jobs.getNow(row.ID); last.holds(now) {
			return errBusy
		}
		break
	}
	return nil
}

func (j Job) ids() facade.IDs {
	return facade.IDs{Resource: j.Resource, Job: j.ID, Artifact: j.ArtifactID}
}

func (j Job) sameCall(other Job) bool {
	same := func(a, b Argument) bool { return a.Name == b.Name && *a.Value == *b.Value }
	return j.Resource == other.Resource && j.Action == other.Action && slices.EqualFunc(j.Parameters, other.Parameters, same)
}

func (j Job) values() map[string]string {
	values := map[string]string{}
	for _, p := range j.Parameters {
		values[p.Name] = string(*p.Value)
	}
	return values
}

// check holds the job to what the policy declares. Its errors name only declared parameters.
func (j Job) check(r Resource) error {
	if r.Kind() == policy.Folder || !slices.Contains(r.Allowed(), j.Action) {
		return errNoAction
	}
	values := j.values()
	for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
		if value, given := values[name]; !given || !r.Parameters[name].Allows(value) {
			return tools.Fail(tools.InvalidArgument, "parameters must give "+name+" one of its values, or a plain number in its range; see list_resources")
		}
	}
	if len(j.Parameters) != len(r.Parameters) {
		return errParameter
	}
	return nil
}

func (j Job) arguments(r Resource) []string {
	values := j.values()
	return r.Arguments(func(name string) string { return values[name] })
}

func (j Job) terms(r Resource, reason string) facade.Terms {
	t := facade.Terms{Needs: []policy.Capability{policy.Operate(r.ID)}, Starts: true, Version: j.Version, Summary: j.Title(), Described: true}
	if r.Actions = nil; j.Action == actionRun {
		t.Needs, t.Summary, r.Command = []policy.Capability{policy.Run}, "run "+t.Summary, j.arguments(r)
	}
	if t.Facts = r.Facts(); reason != "" {
		t.Facts = append(t.Facts, facade.Fact{Label: "Its reason", Value: reason})
	}
	return t
}
