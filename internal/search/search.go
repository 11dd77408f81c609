// Package search chooses the points of a sweep, and says which trials to stop early.
// It is pure: every answer depends only on the seed and on what the caller has told it.
// docs/search.md describes the method.
package search

// State says how a trial has ended, if it has.
type State int

// The states of a trial. Stopped means stopped early, for doing badly.
const (
	Running State = iota
	Passed
	Failed
	Stopped
)

// Trial is a point that has been handed out, and what came of it.
type Trial struct {
	// Point may lie outside the space, if it comes from an earlier search of a wider one.
	Point Point
	State State
	// Loss is better when lower. For a stopped trial it is the last value.
	// One that is NaN or infinite counts as a failure.
	Loss float64
}

// Sampler chooses points. It is not safe for concurrent use.
type Sampler interface {
	// Next returns the point to try after the given trials, or false once they have used up a discrete space.
	// The caller adds that point to the trials, as Running, before it asks for another.
	Next(trials []Trial) (Point, bool)
}
