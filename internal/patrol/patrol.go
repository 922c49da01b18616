// Package patrol reads all that a ledger has stored, over and over at a bounded rate, so
// that damage is found before anybody asks. It heals a replica from the others.
package patrol

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"jobledger/internal/inside"
	"jobledger/internal/pause"
	"jobledger/internal/streams"
	"jobledger/ledger"
)

// A Policy bounds what a patrol costs.
type Policy struct {
	// Rate is in bytes a second, over all streams and replicas.
	Rate uint64
	// Every is the least rest between two rounds over one stream.
	Every time.Duration
}

// Default is the policy of an operator who says nothing.
var Default = Policy{Rate: 4 << 20, Every: time.Minute}

// A Patrol checks one ledger. Any number may share it.
type Patrol struct {
	every   time.Duration
	log     *ledger.Log
	parts   []streams.Part
	limiter *rate.Limiter
	logger  *slog.Logger

	mu sync.Mutex
	// wounds and lags are by stream, and then by server.
	wounds map[string]map[string]string
	lags   map[string]map[string]lag
	// reigns are when the leader of each stream was elected.
	reigns map[string]int64
	// checked is when the last whole round of each kind began.
	checked map[string]time.Time
}

const burst = 1 << 20

// New returns a patrol over a log and some buckets beside it.
func New(policy Policy, log *ledger.Log, logger *slog.Logger, buckets ...streams.Part) *Patrol {
	p := &Patrol{
		every: policy.Every, log: log, limiter: rate.NewLimiter(rate.Limit(policy.Rate), burst), logger: logger,
		wounds: map[string]map[string]string{}, lags: map[string]map[string]lag{}, reigns: map[string]int64{}, checked: map[string]time.Time{},
	}
	for _, part := range append(log.Inside(inside.Key{}).Parts(), buckets...) {
		if part.Replicated() {
			p.parts = append(p.parts, part)
		}
	}
	return p
}

func (p *Patrol) pace(ctx context.Context, bytes int) (err error) {
	for ; bytes > 0 && err == nil; bytes -= burst {
		err = p.limiter.WaitN(ctx, min(bytes, burst))
	}
	return err
}

// Unpaced is the pace of somebody who waits for the answer.
func Unpaced(context.Context, int) error { return nil }

// Run patrols until ctx ends.
func (p *Patrol) Run(ctx context.Context) {
	var rounds sync.WaitGroup
	log, never := p.log.Inside(inside.Key{}), func(time.Time) bool { return false }
	for name, read := range map[string]func(context.Context, streams.Pace) error{"the stream": log.ReadLive, "the archive": log.ReadArchived} {
		rounds.Go(func() { p.repeat(ctx, name, func() error { return read(ctx, p.pace) }, never) })
	}
	for _, part := range p.parts {
		rounds.Go(func() {
			p.repeat(ctx, "the replicas of "+part.Name(), func() error { return p.tend(ctx, part) }, func(since time.Time) bool {
				return p.watch(ctx, part) || part.Suspected(since)
			})
		})
	}
	rounds.Wait()
}

// repeat rests ten times as long as a round took, or as long if there is an alarm.
func (p *Patrol) repeat(ctx context.Context, name string, round func() error, alarm func(since time.Time) bool) {
	p.locked(func() { p.checked[name] = time.Time{} })
	ended, took, rest := time.Now(), time.Duration(0), min(p.every, 10*time.Second)
	for alarmed := false; pause.For(ctx, min(p.every, 2*time.Second)); {
		alarmed = alarm(ended) || alarmed
		if rested := time.Since(ended); rested < rest && (!alarmed || rested < took) {
			continue
		}
		began := time.Now()
		err := round()
		ended, took, alarmed = time.Now(), time.Since(began), false
		rest = max(p.every, 10*took)
		if err == nil {
			p.locked(func() { p.checked[name] = began })
			continue
		}
		rest = min(p.every, max(took, 10*time.Second))
		if ctx.Err() == nil && !errors.Is(err, ledger.ErrUnavailable) && !streams.Transient(err) { // an outage is reported elsewhere
			p.logger.Warn("cannot check "+name, "error", err)
		}
	}
}

func (p *Patrol) locked(fn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn()
}

// Checked returns a time since which everything has been read, or zero.
func (p *Patrol) Checked() (since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, at := range p.checked {
		if at.IsZero() {
			return at
		} else if since.IsZero() || at.Before(since) {
			since = at
		}
	}
	return since
}
