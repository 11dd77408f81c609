package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/home"
	"glados-agent/keys"
)

const (
	tryPrefix = "try-"
	// abandonedAfter is the age from which a try's folder is taken for that of a killed process.
	abandonedAfter = 7 * 24 * time.Hour
)

// Watcher follows a trial that TryOnSlurm runs. Either function may be nil.
type Watcher struct {
	Output func(sandbox.Stream, []byte)
	Job    func(slurm.Job) // called when the job's state has changed
}

// TryOnSlurm is Try for the first trial, in a batch job of its own. Its key is new, and is stored nowhere.
func TryOnSlurm(ctx context.Context, dir home.Dir, config slurm.Config, job Job, w Watcher) (Tried, error) {
	found, err := new(interpreters).forJob(ctx, dir, job)
	if err != nil {
		return Tried{}, err
	}
	id, last := newID(), slurm.Job{}
	folder := slurm.Folder(filepath.Join(string(slurmFolder(dir)), tryPrefix+id))
	defer func() { _ = os.RemoveAll(string(folder)) }() // what stays is sealed
	var c *cluster
	c, err = openCluster(folder, keys.NewVault(), func() {
		if jobs, _ := c.Jobs(id); len(jobs) > 0 && jobs[0] != last && w.Job != nil {
			last = jobs[0]
			w.Job(last)
		}
	})
	if err != nil {
		return Tried{}, err
	}
	o := newOrder(dir, job.Experiment.Marshal(), job, found)
	o.Try, config.Jobs = true, 1
	if err := c.exchange(id).place(o, job.Zip); err != nil {
		return Tried{}, err
	}
	c.Configure(config)
	var serving sync.WaitGroup
	served, stop := context.WithCancel(context.WithoutCancel(ctx))
	serving.Go(func() { c.Serve(served) })
	x := c.newExecutor(id, job.Experiment, nil, nil, func(error) bool { return true })
	end, err := tryWith(ctx, x, tryFollower{w.Output})
	_ = x.close()
	c.Finish(id, err != nil)
	stop()
	if serving.Wait(); err != nil {
		return Tried{}, err
	}
	tried := end.Record.tried(end.Remedy)
	tried.Node, tried.Sandbox = end.Node, end.Sandbox
	return tried, nil
}

func tryWith(ctx context.Context, x *slurmExecutor, f follower) (ending, error) {
	t := &slurmTrial{slurmExecutor: x}
	err := errors.Join(t.start(task{}), x.drain())
	if err == nil {
		err = t.wait(ctx, nowhere{}, f)
	}
	return t.end, err
}

type tryFollower struct{ output func(sandbox.Stream, []byte) }

func (f tryFollower) began(int64) sandbox.Observer { return sandbox.Observer{Output: f.output} }
func (tryFollower) lost()                          {}
func (tryFollower) ended(record) error             { return nil }

func removeAbandonedTries(dir home.Dir) {
	folder := string(slurmFolder(dir))
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && strings.HasPrefix(e.Name(), tryPrefix) && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(folder, e.Name()))
		}
	}
}
