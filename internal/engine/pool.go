package engine

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"glados-agent/internal/engine/sandbox"
)

// pool shares the workers between runs. A free worker goes to the waiting run
// that holds the fewest, so that long trials do not crowd out short ones.
type pool struct {
	start func() (*sandbox.Runner, error)
	disk  *sharedDisk

	mu                 sync.Mutex
	size, busy, shares int
	waiting            []*share // longest wait first
	idle               []*sandbox.Runner
}

// share is one run's claim on the pool.
type share struct {
	pool    *pool
	held    int
	granted chan *slot
}

// slot is the use of one worker.
type slot struct {
	share  *share
	runner *sandbox.Runner // nil until it is needed
}

func newPool(size int, start func() (*sandbox.Runner, error)) *pool {
	p := &pool{start: start, disk: newSharedDisk()}
	p.resize(size)
	return p
}

func (p *pool) resize(size int) {
	if size <= 0 {
		size = runtime.GOMAXPROCS(0) // the cores, or a container's quota of them
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	p.grant()
}

// grant needs the lock.
func (p *pool) grant() {
	for p.busy < p.size && len(p.waiting) > 0 {
		next := slices.MinFunc(p.waiting, func(a, b *share) int { return cmp.Compare(a.held, b.held) })
		p.withdraw(next)
		p.busy++
		next.held++
		s := &slot{share: next}
		if last := len(p.idle) - 1; last >= 0 {
			s.runner, p.idle = p.idle[last], p.idle[:last]
		}
		next.granted <- s
	}
}

func (p *pool) withdraw(s *share) {
	p.waiting = slices.DeleteFunc(p.waiting, func(w *share) bool { return w == s })
}

func (p *pool) join() *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares++
	return &share{pool: p, granted: make(chan *slot, 1)}
}

// leave ends a share that holds no slot. The last one out stops the supervisors.
func (s *share) leave() {
	p := s.pool
	var idle []*sandbox.Runner
	p.mu.Lock()
	if p.shares--; p.shares == 0 {
		idle, p.idle = p.idle, nil
	}
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, runner := range idle {
		closing.Go(runner.Close)
	}
	closing.Wait()
}

// acquire waits for a worker. One goroutine at a time may call it.
func (s *share) acquire(ctx context.Context) (*slot, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	p := s.pool
	p.mu.Lock()
	p.waiting = append(p.waiting, s)
	p.grant()
	p.mu.Unlock()
	select {
	case granted := <-s.granted:
		return granted, nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	p.withdraw(s)
	p.mu.Unlock()
	if len(s.granted) > 0 {
		(<-s.granted).release()
	}
	return nil, ctx.Err()
}

func (s *slot) run(ctx context.Context, t sandbox.Trial) (outcome sandbox.Outcome, err error) {
	if s.runner == nil || s.runner.Closed() {
		if s.runner, err = s.share.pool.start(); err != nil {
			return outcome, err
		}
	}
	return s.runner.Run(ctx, t)
}

func (s *slot) release() {
	p := s.share.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.runner != nil && !s.runner.Closed() {
		p.idle = append(p.idle, s.runner)
	}
	p.busy--
	s.share.held--
	p.grant()
}
