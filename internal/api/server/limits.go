package server

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"jobledger/internal/budget"
)

// usualMemory is what a server makes do with, however much more it may use.
// Only answers and streams grow beyond their share of it.
const usualMemory = 1 << 30

// limits bound what requests hold together. A byte in flight takes about three in memory.
type limits struct {
	// These are counts. A request is in one of the first three.
	requests, streams, uploads *budget.Pool
	minions                    *tokenCounts
	// The rest are bytes. Small bodies have their own, so that they never wait for
	// large ones. Large events that are being read share with those.
	small, large, answers *budget.Pool
	// Wide answers take spare bytes while there are any, and else count among the files.
	spare, files *budget.Pool
	plans        *budget.Pool
	// searches leaves half of the cores to the writers.
	searches *budget.Pool
	// makeRoom frees what an earlier huge body still takes, though its request has ended.
	makeRoom func(context.Context)
	// strideTime is how long a slow client may hold any of that.
	strideTime time.Duration
}

// smallBody is the largest body that counts as small, and hugeBody the least that counts as huge.
const smallBody, hugeBody = 1 << 20, 64 << 20

func newLimits(memory int64) limits {
	memory = cmp.Or(memory, usualMemory)
	usual := min(memory, usualMemory)
	return limits{
		requests: budget.NewPool("requests", 128, 10*time.Second),
		streams:  budget.NewPool("watchers and waiters", min(memory>>22, 512), 0),
		uploads:  budget.NewPool("large uploads", 256, 0),
		minions:  &tokenCounts{held: map[string]int{}},
		small:    budget.NewPool("writes", usual/32, 10*time.Second),
		large:    budget.NewPool("large events", usual/10, 30*time.Second),
		answers:  budget.NewPool("large answers", memory/10, 5*time.Second),
		spare:    budget.NewPool("whole jobs", usual/10, 0),
		files:    budget.NewPool("answers in temporary files", 32, 30*time.Second),
		plans:    budget.NewPool("fleet files", 1, 30*time.Second),
		searches: budget.NewPool("searches", int64(max(runtime.GOMAXPROCS(0)/2, 1)), 10*time.Second),

		makeRoom:   func(context.Context) {},
		strideTime: 10 * time.Second,
	}
}

// tokenCounts counts the requests of each minion's token, so that none of those, which
// lie on every host, can fill a pool.
type tokenCounts struct {
	mu   sync.Mutex
	held map[string]int
}

const maxPerMinion = 4

func (s *tokenCounts) enter(r *request) error {
	r.held = append(r.held, func() { s.add(r.caller.ID, -1) })
	if s.add(r.caller.ID, 1) > maxPerMinion {
		return fmt.Errorf("%w with this token's requests: send at most %d at once", budget.ErrBusy, maxPerMinion)
	}
	return nil
}

func (s *tokenCounts) add(id string, n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[id] += n
	if s.held[id] == 0 {
		delete(s.held, id)
	}
	return s.held[id]
}

// queueFor moves the request to a place in a pool of requests or streams.
func (r *request) queueFor(places *budget.Pool) error {
	leave, err := places.Take(r.Context(), 1)
	if err == nil {
		r.leave()
		r.leave = leave
	}
	return err
}

// hold takes from a pool until the request is answered.
func (r *request) hold(pool *budget.Pool, n int64) error {
	release, err := pool.Take(r.Context(), n)
	if err == nil {
		r.held = append(r.held, release)
	}
	return err
}

func (r *request) release() {
	for _, release := range slices.Backward(r.held) {
		release()
	}
	r.leave()
	r.held = nil
}

// makeRoom waits for the views, whose fold takes as much memory as the write did. It then collects
// the garbage, which Go would do only after the next allocation.
func (s *Server) makeRoom(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_ = s.views.Sync(ctx) // a write does not depend on the views
	debug.FreeOSMemory()
}
