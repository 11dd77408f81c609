package sweeps

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/work"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
	"glados-agent/internal/state"
)

// Submission is an experiment that an agent submitted through this home or, with no Agent, that the operator ran.
type Submission struct {
	ID         string                `json:"id"`
	Scope      string                `json:"scope"`
	Agent      string                `json:"agent"`
	BundleID   string                `json:"bundle_id"`
	BundleName string                `json:"bundle_name"`
	Revision   int                   `json:"revision"`
	Access     bundle.Access         `json:"access"`
	Source     string                `json:"source,omitzero"` // the path that the bundle was staged from
	Name       string                `json:"name"`
	Tags       []string              `json:"tags"` // as submitted
	RequestID  string                `json:"request_id"`
	Parameters []experiment.Override `json:"parameters"`
	Search     Search                `json:"search,omitzero"`
	Columns    []string              `json:"columns"`
	Private    []string              `json:"private,omitzero"` // the Columns that the agent was never told; nil if not known
	Trials     int64                 `json:"trials"`
	// Sent is the manifest that a server was sent. It outlasts a restaging, and tells each run's parameters.
	Sent []byte `json:"sent,omitzero"`
	// Charged is when its trials were last counted against trials_per_day.
	Charged   time.Time `json:"charged"`
	StartedAt time.Time `json:"started_at"`

	Started   bool `json:"started"`
	Ended     bool `json:"ended"`     // agents have been shown its end, so it no longer counts as running
	Abandoned bool `json:"abandoned"` // the operator gave up on it
	Deleted   bool `json:"deleted"`   // the server no longer has it
}

func submissionKey(scope, id string) string { return scope + "/" + id }

func (s Submission) key() string { return submissionKey(s.Scope, s.ID) }

const day = 24 * time.Hour

// ledger stores the submissions and their journal, and counts them against the policy's limits.
type ledger struct {
	host        *facade.Host
	submissions state.Table[Submission]
	own         state.Table[Submission] // the operator's runs, by id; apart, so that no tool or limit comes across them
	journal     state.Table[entry]
	receipts    state.Table[receipt]
	changed     work.Signal // for the follower

	mu        sync.Mutex // held while a submission is changed, and guards what follows
	trials    *policy.Window
	running   map[string]map[string]bool // by scope, then id
	submitted map[submitter][]string     // ids, oldest first; pruned ones stay
}

type submitter struct{ scope, agent string }

func openLedger(host *facade.Host) (*ledger, error) {
	l := &ledger{
		host: host, changed: work.NewSignal(), trials: policy.NewWindow(day),
		running: map[string]map[string]bool{}, submitted: map[submitter][]string{},
	}
	if err := errors.Join(l.submissions.Open(host.DB, "submissions"), l.journal.Open(host.DB, "journal"), l.receipts.Open(host.DB, "receipts"),
		l.own.Open(host.DB, "operator_runs")); err != nil {
		return nil, err
	}
	var charged []Submission
	for s := range l.submissions.All() {
		if l.index(s, true); !l.chargeExpired(s) {
			charged = append(charged, s)
		}
	}
	slices.SortFunc(charged, func(x, y Submission) int { return x.Charged.Compare(y.Charged) })
	for _, s := range charged {
		l.trials.Add(s.Charged, s.Agent, s.Trials)
	}
	return l, nil
}

// chargeExpired reports whether the submission's trials no longer count against the day's.
func (l *ledger) chargeExpired(s Submission) bool { return l.host.Now().Sub(s.Charged) >= day }

func (l *ledger) get(scope, id string) (Submission, bool) {
	return l.submissions.Get(submissionKey(scope, id))
}

// getAny is get that also finds the operator's own runs, so nothing that answers an agent may use it.
func (l *ledger) getAny(scope, id string) Submission {
	s, ok := l.get(scope, id)
	if !ok && scope == localScope {
		s, _ = l.own.Get(id)
	}
	return s
}

func (l *ledger) index(s Submission, isNew bool) {
	if by := (submitter{s.Scope, s.Agent}); isNew {
		l.submitted[by] = append(l.submitted[by], s.ID)
	}
	if l.running[s.Scope] == nil {
		l.running[s.Scope] = map[string]bool{}
	}
	if s.Started && !s.Ended {
		l.running[s.Scope][s.ID] = true
	} else {
		delete(l.running[s.Scope], s.ID)
	}
}

// save commits s with any further changes. The caller holds l.mu.
func (l *ledger) save(s Submission, further ...state.Change) error {
	before, existed := l.submissions.Get(s.key())
	if err := l.host.DB.Commit(append(further, l.submissions.Put(s.key(), s))...); err != nil {
		return err
	}
	if !s.Charged.Equal(before.Charged) {
		l.trials.Add(s.Charged, s.Agent, s.Trials)
	}
	l.index(s, !existed)
	l.changed.Send()
	l.host.Changed()
	return nil
}

// edit changes a submission, if it exists, and commits any further changes either way.
func (l *ledger) edit(scope, id string, edit func(*Submission), further ...state.Change) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, ok := l.get(scope, id)
	if !ok {
		return l.host.DB.Commit(further...)
	}
	edit(&s)
	return l.save(s, further...)
}

func (l *ledger) submittedBy(scope, agent string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.submitted[submitter{scope, agent}]
}

// runningIn lists the experiments that were started and have not been seen to end.
func (l *ledger) runningIn(scope string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.running[scope]))
}

// maxWaiting is how many runs may wait on the engine for a place among running_experiments.
const maxWaiting = 100

// mayStart reports whether one more experiment may run or, on the engine, wait its turn.
func (l *ledger) mayStart(scope string) bool {
	limit := l.host.Policy().Limits.RunningExperiments
	if scope == localScope && limit > 0 {
		return l.started(scope)-maxWaiting < limit
	}
	return l.started(scope) < limit
}

// startsLeft is what remains of running_experiments.
func (l *ledger) startsLeft(scope string) int64 {
	return max(l.host.Policy().Limits.RunningExperiments-l.started(scope), 0)
}

// started counts the experiments that have not been seen to end. A start with no answer yet counts as made.
func (l *ledger) started(scope string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := int64(len(l.running[scope]))
	for e := range l.journal.All() {
		if e.isStart() && e.Submission.Scope == scope {
			n++
		}
	}
	return n
}

// trialsLeft is what remains of trials_per_day. A request with no answer yet counts as made.
func (l *ledger) trialsLeft() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.host.Now()
	left := l.trials.Left(now, l.host.Policy().Limits.TrialsPerDay)
	for e := range l.journal.All() {
		if now.Sub(e.Sent) < day && l.chargeExpired(e.Submission) {
			left -= e.Submission.Trials
		}
	}
	return max(left, 0)
}

// forgetDeleted drops the rows of deleted experiments, once they no longer count against the day's trials.
func (l *ledger) forgetDeleted() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var changes []state.Change
	for r := range l.receipts.All() {
		if s, _ := l.get(r.Scope, r.ExperimentID); s.Deleted && l.chargeExpired(s) {
			changes = append(changes, l.receipts.Delete(r.Key))
		}
	}
	for s := range l.submissions.All() {
		if s.Deleted && l.chargeExpired(s) {
			changes = append(changes, l.submissions.Delete(s.key()))
		}
	}
	return l.host.DB.Commit(changes...)
}
