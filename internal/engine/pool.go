package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// pool shares the machine between runs. A free worker goes to the waiting run
// that holds the fewest, so that long trials do not crowd out short ones.
type pool struct {
	home    string
	machine machine
	disk    *sharedDisk

	mu           sync.Mutex
	size, shares int
	busy         []*slot
	waiting      []*share // longest wait first
	idle         []*worker
}

// share is one run's claim on the pool.
type share struct {
	pool    *pool
	demand  demand
	held    int
	granted chan *slot
}

// slot is the use of one worker.
type slot struct {
	share *share
	place
}

func newPool(size int, home string) *pool {
	p := &pool{home: home, machine: thisMachine(), disk: newSharedDisk()}
	p.resize(size)
	return p
}

func (p *pool) resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = cmp.Or(max(size, 0), p.machine.cores)
	p.grant()
}

// grant needs the lock.
func (p *pool) grant() {
	for len(p.busy) < p.size {
		next := p.next()
		if next == nil {
			return
		}
		p.withdraw(next)
		next.held++
		s := &slot{next, place{&worker{home: p.home}, p.machine.allot(next.demand, p.size, p.takenGPUs()), p.disk}}
		if last := len(p.idle) - 1; last >= 0 {
			s.worker, p.idle = p.idle[last], p.idle[:last]
		}
		p.busy = append(p.busy, s)
		next.granted <- s
	}
}

// next is the run whose turn it is, or nil if that must wait. No run takes what an earlier
// one is waiting for, so a large demand is met in the end. One that waits for GPUs holds up no other kind.
func (p *pool) next() *share {
	gpusAwaited := false
	for _, s := range slices.SortedStableFunc(slices.Values(p.waiting), func(a, b *share) int { return cmp.Compare(a.held, b.held) }) {
		switch {
		case s.demand.gpus > 0 && (gpusAwaited || len(p.machine.freeGPUs(s.demand, p.takenGPUs())) < s.demand.gpus):
			gpusAwaited = true
		case p.hasRoom(s.demand):
			return s
		default:
			return nil
		}
	}
	return nil
}

// hasRoom counts more cores than there are if the operator has asked for that many workers.
func (p *pool) hasRoom(d demand) bool {
	cpus, memory := max(d.cpus, 1), d.memory
	for _, s := range p.busy {
		cpus, memory = cpus+max(s.share.demand.cpus, 1), memory+s.share.demand.memory
	}
	return cpus <= max(p.machine.cores, p.size) && (memory <= p.machine.memory || p.machine.memory == 0)
}

func (p *pool) takenGPUs() (ids []string) {
	for _, s := range p.busy {
		ids = append(ids, s.allotment.gpus...)
	}
	return ids
}

func (p *pool) withdraw(s *share) {
	p.waiting = slices.DeleteFunc(p.waiting, func(w *share) bool { return w == s })
}

// join fails with a fault if the demand can never be met.
func (p *pool) join(d demand) (*share, error) {
	if err := p.machine.check(d); err != nil {
		return nil, fault{err}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares++
	return &share{pool: p, demand: d, granted: make(chan *slot, 1)}, nil
}

// leave ends a share that holds no slot. The last one out stops the supervisors.
func (s *share) leave() {
	p := s.pool
	var idle []*worker
	p.mu.Lock()
	if p.shares--; p.shares == 0 {
		idle, p.idle = p.idle, nil
	}
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, w := range idle {
		closing.Go(w.close)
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
	p.grant()
	p.mu.Unlock()
	if len(s.granted) > 0 {
		(<-s.granted).release()
	}
	return nil, ctx.Err()
}

func (s *slot) release() {
	p := s.share.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s.worker)
	p.busy = slices.DeleteFunc(p.busy, func(other *slot) bool { return other == s })
	s.share.held--
	p.grant()
}
