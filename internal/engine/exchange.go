package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
	"glados-agent/keys"
)

// exchange is the folder through which the broker and a run's batch jobs talk. It is a stored format, sealed under the run's key:
//
//	order                  what is to be run
//	bundle                 the zip
//	queue/N.ID             the ticket for one attempt at trial N
//	queue/drained          empty; no new trial will come
//	taken/N.ID.JOB.LIFE    a ticket that a worker has taken
//	taken/N.ID.stop        stops that attempt early
//
// A worker takes a ticket by renaming it, which only one can do, and appends the attempt to it. The broker counts
// only the attempt with the highest ID. It fences any other by removing its file, and a worker that sees that gives it up.
type exchange struct {
	dir string
	box keys.Box
}

func newExchange(dir string, key keys.Secret) exchange {
	return exchange{dir, keys.VaultWithRoot(key).Box("slurm exchange v1")}
}

// A ticket has a spool's frames. After its task come the kinds below, in this order, with kindChunk before the end.
const (
	kindTask   = 'T'
	kindBegan  = 'B' // the time, in Unix milliseconds
	kindOutput = '0' // plus its sandbox.Stream
	kindEnd    = 'E'
)

// ending is a ticket's last frame. Without a record, the worker has given the trial back.
type ending struct {
	Record *record `json:"record,omitzero"`
	// The rest is for try.
	Remedy  string         `json:"remedy,omitzero"`
	Node    string         `json:"node,omitzero"`
	Sandbox sandbox.Report `json:"sandbox,omitzero"`
}

const (
	drainedName = "drained"
	stopSuffix  = ".stop"
)

// attemptID names one attempt at a trial. A later one has a higher id.
type attemptID struct{ trial, id int64 }

func (a attemptID) String() string { return fmt.Sprint(a.trial, ".", a.id) }

// ticket is an attempt's file. Its worker is zero while it is in the queue.
type ticket struct {
	attemptID
	worker slurm.Worker
	task   task
}

func (t ticket) taken() bool { return t.worker != slurm.Worker{} }

func (x exchange) queue() string { return filepath.Join(x.dir, "queue") }
func (x exchange) taken() string { return filepath.Join(x.dir, "taken") }

func (x exchange) path(t ticket) string {
	if t.taken() {
		return filepath.Join(x.taken(), fmt.Sprint(t.attemptID, ".", t.worker.Job, ".", t.worker.Restarts))
	}
	return filepath.Join(x.queue(), t.String())
}

func (x exchange) stopPath(a attemptID) string {
	return filepath.Join(x.taken(), a.String()+stopSuffix)
}

func parseTicket(name string) (t ticket, ok bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 2 && len(parts) != 4 {
		return t, false
	}
	var errs [3]error
	t.trial, errs[0] = strconv.ParseInt(parts[0], 10, 64)
	t.id, errs[1] = strconv.ParseInt(parts[1], 10, 64)
	if len(parts) == 4 {
		t.worker.Job = parts[2]
		t.worker.Restarts, errs[2] = strconv.Atoi(parts[3])
	}
	return t, errors.Join(errs[:]...) == nil && t.trial >= 0
}

func compareTickets(a, b ticket) int {
	return cmp.Or(cmp.Compare(a.trial, b.trial), cmp.Compare(b.id, a.id), cmp.Compare(b.worker.Job, a.worker.Job))
}

// listTickets gives a folder's tickets without their tasks, by trial and the latest attempt first.
func listTickets(dir string) (tickets []ticket, drained bool, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if t, ok := parseTicket(e.Name()); ok {
			tickets = append(tickets, t)
		}
		drained = drained || e.Name() == drainedName
	}
	slices.SortFunc(tickets, compareTickets)
	return tickets, drained, err
}

func (x exchange) open(t ticket, flag int) (spool, error) {
	f, err := os.OpenFile(x.path(t), flag, 0o600)
	return spool{f, t.String(), x.box}, err
}

// readTask also returns where the next frame goes.
func (s spool) readTask() (t task, end int64, err error) {
	_, content, end, err := s.frameAt(0)
	if err == nil {
		err = json.Unmarshal(content, &t, recordOptions)
	}
	return t, end, err
}

// newTicket is for an attempt that comes after the given one, which may be zero.
func newTicket(t task, after attemptID) ticket {
	return ticket{attemptID: attemptID{t.Trial, max(time.Now().UnixMicro(), after.id+1)}, task: t}
}

// issue puts a ticket in the queue. It need not be durable: a trial whose ticket is lost gets another.
func (x exchange) issue(t ticket) error {
	content, err := json.Marshal(t.task, recordOptions)
	if err != nil {
		return err
	}
	return x.publish(x.path(t), spool{id: t.String(), box: x.box}.seal(kindTask, 0, content))
}

func (x exchange) drain() error { return x.publish(filepath.Join(x.queue(), drainedName), nil) }

// publish makes a file appear whole.
func (x exchange) publish(path string, content []byte) error {
	unfinished := filepath.Join(x.dir, "."+filepath.Base(path))
	err := os.WriteFile(unfinished, content, 0o600)
	if err == nil {
		err = os.Rename(unfinished, path)
	}
	return explainDiskFull(err, x.dir)
}

// fence removes an attempt's files. Any that stay are never counted.
func (x exchange) fence(t ticket) {
	_ = os.Remove(x.path(t))
	_ = os.Remove(x.stopPath(t.attemptID))
}

// recover returns the latest ticket of each unfinished trial, in their order, and fences all others.
func (x exchange) recover(have []bool) (current []ticket, err error) {
	// A ticket only ever moves from the first folder to the second.
	queued, _, queueErr := listTickets(x.queue())
	tasks := map[attemptID]task{}
	for _, t := range queued {
		x.loadTask(t, tasks)
	}
	taken, _, takenErr := listTickets(x.taken())
	for _, t := range taken {
		x.loadTask(t, tasks)
	}
	if err := cmp.Or(queueErr, takenErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, t := range slices.SortedFunc(slices.Values(slices.Concat(queued, taken)), compareTickets) {
		var readable bool
		t.task, readable = tasks[t.attemptID]
		superseded := len(current) > 0 && current[len(current)-1].trial == t.trial
		if readable && !superseded && t.trial < int64(len(have)) && !have[t.trial] {
			current = append(current, t)
		} else if !superseded || current[len(current)-1].id != t.id {
			x.fence(t)
		}
	}
	return current, nil
}

func (x exchange) loadTask(t ticket, tasks map[attemptID]task) {
	s, err := x.open(t, os.O_RDONLY)
	if err != nil {
		return
	}
	defer s.file.Close()
	if task, _, err := s.readTask(); err == nil {
		tasks[t.attemptID] = task
	}
}

func (x exchange) stop(a attemptID) error {
	return x.publish(x.stopPath(a), x.box.Seal(a.String()+stopSuffix, nil))
}

func (x exchange) stopped(a attemptID) bool {
	sealed, err := os.ReadFile(x.stopPath(a))
	if err == nil {
		_, err = x.box.Open(a.String()+stopSuffix, sealed)
	}
	return err == nil
}
