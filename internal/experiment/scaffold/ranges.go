package scaffold

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Range is the values to try for an option: Values, or else those from Min to Max.
type Range struct {
	Values   []string
	Min, Max string
	Log      bool
}

func (r Range) String() string {
	switch {
	case r.Values != nil:
		return strings.Join(r.Values, ", ")
	case r.Log:
		return r.Min + " to " + r.Max + ", log scale"
	}
	return r.Min + " to " + r.Max
}

// role is what an option's name says that it is for.
type role struct {
	words  string
	usual  string                // a value for an option that has no default
	tuned  bool                  // it is commonly swept
	spread func(x float64) Range // around the default; nil leaves it to the type
}

// roles are tried in order.
var roles = []role{
	{"seed random_state", "0", false, func(x float64) Range { return listOf(x, x+1, x+2) }},
	{"epoch epochs steps iters iterations iter episodes patience", "10", false, nil},
	{"workers jobs threads gpu gpus rank port interval every freq verbose classes samples eval test val log save device debug fold folds", "1", false, nil},
	{"decay_rate lr_decay momentum beta1 beta2 discount", "0.9", true, nearOne},
	{"lr learning_rate learningrate eta step_size stepsize", "0.001", true, byMagnitude},
	{"wd weight_decay l1 l2 reg regularization lambda lam alpha c", "0.0001", true, byMagnitude},
	{"eps epsilon tol", "0.0001", false, byMagnitude},
	{"gamma", "0.9", true, nearOne},
	{"dropout drop", "0.1", true, func(x float64) Range { return between(0, max(0.5, min(2*x, 0.9), x)) }},
	{"batch batchsize bs hidden units width dim estimators trees leaves", "32", true, doubling},
	{"layers depth neighbors", "3", true, nil},
	{"optimizer optim opt activation kernel scheduler solver criterion", "", true, nil},
}

func (o Option) role() *role {
	if i := slices.IndexFunc(roles, func(r role) bool { return o.is(strings.Fields(r.words)...) }); i >= 0 {
		return &roles[i]
	}
	return nil
}

// Range proposes values around the default. It is false for an option that has none to propose, such as a path.
func (o Option) Range() (Range, bool) {
	x, known := o.number()
	if !known && o.Type == Int {
		x = 4
	}
	switch r := o.role(); {
	case len(o.Choices) > 0:
		return Range{Values: o.Choices}, len(o.Choices) > 1
	case o.Type == Bool:
		return Range{Values: []string{"False", "True"}}, true
	case o.Type != Int && o.Type != Float:
		return Range{}, false
	case o.isReal() && r != nil && r.spread != nil && typeOf(r.usual) == Float && x >= 0:
		return r.spread(x), true
	case o.Type == Int && r != nil && r.spread != nil && typeOf(r.usual) == Int && x >= 0:
		return r.spread(x), true
	case o.Type == Int && x <= 0:
		return Range{Min: whole(x), Max: whole(x + 10)}, true
	case o.Type == Int:
		return Range{Min: whole(math.Ceil(x / 2)), Max: whole(max(2*x, 4))}, true
	}
	return around(x), true
}

// isReal is also true for the likes of "weight_decay: 0" in a config, where only the spelling says integer.
func (o Option) isReal() bool {
	return o.Type == Float || o.Style == Hydra || o.Style == Wandb && o.Default != nil && *o.Default == "0"
}

func around(x float64) Range {
	switch {
	case x == 0:
		return between(0, 1)
	case x > 0 && x < 0.02:
		return byMagnitude(x)
	case x > 0 && x < 1:
		return between(x/2, min(2*x, 1))
	}
	return between(min(x/2, 2*x), max(x/2, 2*x))
}

func byMagnitude(x float64) Range {
	low, high := x/10, x*10
	if x == 0 {
		low, high = 1e-6, 1e-2
	} else if x < 1 {
		high = min(high, 1)
	}
	return Range{Min: decimal(low), Max: decimal(high), Log: true}
}

func nearOne(x float64) Range {
	if x == 0 {
		return between(0, 0.9)
	} else if x < 0.5 || x >= 1 {
		return around(x)
	}
	return between(max(1-3*(1-x), 0), 1-(1-x)/10)
}

func doubling(x float64) Range {
	x = max(x, 2)
	return listOf(math.Floor(x/2), x, 2*x)
}

func between(low, high float64) Range { return Range{Min: decimal(low), Max: decimal(high)} }

func listOf(values ...float64) (r Range) {
	for _, x := range values {
		r.Values = append(r.Values, whole(x))
	}
	return r
}

func whole(x float64) string { return strconv.FormatFloat(x, 'f', 0, 64) }

// decimal has a point or an exponent, since two integers would make a range of integers.
func decimal(x float64) string {
	text := strings.Replace(strconv.FormatFloat(x, 'g', 6, 64), "e-0", "e-", 1)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// maxSuggested bounds what is swept unasked: a search of 50 trials cannot cover more.
const maxSuggested = 6

// Suggest names the options to sweep unless the user says otherwise: those that are commonly
// tuned, or else the other numbers and choices, or else whatever has a range.
func (u Usage) Suggest() (names []string) {
	// The learning rate matters most. A group of Hydra's would rule out its own keys.
	order := func(o Option) int {
		if o.is("lr", "learning_rate") {
			return -1
		} else if o.Style == Hydra && len(o.Choices) > 0 {
			return 1
		}
		return 0
	}
	options := slices.SortedStableFunc(slices.Values(u.Options), func(a, b Option) int { return order(a) - order(b) })
	for _, wanted := range []func(Option, *role) bool{
		func(o Option, r *role) bool { return r != nil && r.tuned && o.Type != Bool },
		func(o Option, r *role) bool { return r == nil && o.Type != Bool },
		func(Option, *role) bool { return true },
	} {
		for _, o := range options {
			if _, ok := o.Range(); ok && wanted(o, o.role()) && len(names) < maxSuggested && u.Conflict(append(slices.Clip(names), o.Name)) == nil {
				names = append(names, o.Name)
			}
		}
		if len(names) > 0 {
			break
		}
	}
	return names
}
