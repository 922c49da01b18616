// Package budget bounds the memory that a server's requests hold together. A
// request carries its account in its context, so that code far below can ask
// before it allocates. Without an account everything is granted.
package budget

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

var (
	// ErrBusy reports that others hold what was asked for. It is worth trying again.
	ErrBusy = errors.New("the server is overloaded")
	// ErrTooLarge reports a request that needs more than there is.
	ErrTooLarge = errors.New("the answer is too large for the server's memory")
)

// A Pool is an amount that callers share, in the order in which they ask.
type Pool struct {
	what     string
	size     int64
	patience time.Duration
	free     *semaphore.Weighted
}

// NewPool returns a pool for which callers wait at most for patience. What names
// it in errors.
func NewPool(what string, size int64, patience time.Duration) *Pool {
	return &Pool{what, size, patience, semaphore.NewWeighted(size)}
}

// Take waits for an amount, or for the whole pool if that is less.
func (p *Pool) Take(ctx context.Context, n int64) (release func(), _ error) {
	n = min(n, p.size)
	if !p.free.TryAcquire(n) {
		limited, cancel := context.WithTimeout(ctx, p.patience)
		defer cancel()
		if p.free.Acquire(limited, n) != nil {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			return nil, fmt.Errorf("%w with %s: try again", ErrBusy, p.what)
		}
	}
	return sync.OnceFunc(func() { p.free.Release(n) }), nil
}

// TryTake takes an amount if that is free now.
func (p *Pool) TryTake(n int64) (release func(), ok bool) {
	return func() { p.free.Release(n) }, p.free.TryAcquire(n)
}

// Small is what a request may use without asking.
const Small = 256 << 10

// An Account is one request's share of two pools of bytes: for what it only
// passes through, and for what it keeps until it has answered.
type Account struct {
	Passing, Kept *Pool

	mu            sync.Mutex
	used, granted int64
	releases      []func()
}

type accountKey struct{}

// With returns a context that charges a.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// Pass asks for bytes that are needed until release is called.
func Pass(ctx context.Context, n int) (release func(), _ error) {
	if a, _ := ctx.Value(accountKey{}).(*Account); a != nil && n > Small {
		return a.Passing.Take(ctx, int64(n))
	}
	return func() {}, nil
}

// Keep asks for bytes that are needed until the account is settled. One thing of
// any size is allowed, so that all that was stored can be read.
func Keep(ctx context.Context, n int) error {
	a, _ := ctx.Value(accountKey{}).(*Account)
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used += min(int64(n), a.Kept.size-Small)
	if a.used > a.Kept.size+Small {
		return fmt.Errorf("%w, which has %d MiB for answers: ask for fewer minions, or give it more --memory", ErrTooLarge, a.Kept.size>>20)
	} else if a.used <= a.granted+Small {
		return nil
	}
	more := min(a.used, a.Kept.size) - a.granted
	release, err := a.Kept.Take(ctx, more)
	if err == nil {
		a.granted, a.releases = a.granted+more, append(a.releases, release)
	}
	return err
}

// Settle gives back all that was kept.
func Settle(ctx context.Context) {
	a, _ := ctx.Value(accountKey{}).(*Account)
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, release := range a.releases {
		release()
	}
	a.used, a.granted, a.releases = 0, 0, nil
}
