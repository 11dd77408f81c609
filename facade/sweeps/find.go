package sweeps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Last names the experiment that was started last.
const Last = "last"

// Find returns the experiment that the operator means: by its id, as Last,
// by its name (the newest of those that have it), or by a prefix of its id alone.
func (x *Experiments) Find(ctx context.Context, ref string) (Experiment, error) {
	ids := x.engine.IDs()
	if s := x.logins.session(); s.Traits().Remote && !slices.Contains(ids, ref) {
		if err := x.Refresh(ctx); err != nil {
			return Experiment{}, err
		}
		onServer, _ := s.seen.newestFirst()
		ids = slices.Concat(ids, onServer)
	}
	var named, prefixed []Experiment
	for _, id := range ids {
		switch e := x.Get(id); {
		case id == ref:
			return e, nil
		case ref == Last && e.StartedOn != 0 || ref != Last && e.Name == ref:
			named = append(named, e)
		case ref != "" && strings.HasPrefix(id, ref):
			prefixed = append(prefixed, e)
		}
	}
	switch {
	case len(named) > 0:
		return slices.MaxFunc(named, func(a, b Experiment) int { return cmp.Compare(a.StartedOn, b.StartedOn) }), nil
	case len(prefixed) == 1:
		return prefixed[0], nil
	case len(prefixed) > 1:
		var choices []string
		for _, e := range prefixed {
			choices = append(choices, e.ID+" ("+e.Name+")")
		}
		return Experiment{}, fmt.Errorf("%d ids begin with %s: %s", len(choices), ref, firstFew(choices))
	case ref == Last:
		return Experiment{}, errors.New("no experiment has been run yet")
	}
	return Experiment{}, fmt.Errorf("no experiment has the name %q, or an id that begins so", ref)
}
