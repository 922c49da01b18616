package maintenance

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"jobledger/internal/pause"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

// A CheckPolicy bounds what the background check costs.
type CheckPolicy struct {
	// Rate is in bytes a second, over all streams and replicas.
	Rate uint64
	// Every is the least rest between two rounds over one stream.
	Every time.Duration
}

// DefaultCheck is the policy of an operator who says nothing.
var DefaultCheck = CheckPolicy{Rate: 4 << 20, Every: time.Minute}

// A Checker reads all that a ledger has stored, over and over at a bounded rate, so that damage
// is found before anybody asks. It heals a replica from the others. Any number may share a ledger.
type Checker struct {
	every   time.Duration
	log     *eventlog.Log
	parts   []streams.Part
	limiter *rate.Limiter
	logger  *slog.Logger

	mu sync.Mutex
	// damage and lags are by stream, and then by server. A lag is since when a replica
	// that is behind has been silent though its server is not, or zero.
	damage map[string]map[string]string
	lags   map[string]map[string]time.Time
	// elected is when the leader of each stream was elected.
	elected map[string]int64
	// checked is when the last whole round of each kind began.
	checked map[string]time.Time
}

const burst = 1 << 20

// NewChecker returns a checker over a log and some buckets beside it.
func NewChecker(policy CheckPolicy, log *eventlog.Log, logger *slog.Logger, buckets ...streams.Part) *Checker {
	c := &Checker{
		every: policy.Every, log: log, limiter: rate.NewLimiter(rate.Limit(policy.Rate), burst), logger: logger,
		damage: map[string]map[string]string{}, lags: map[string]map[string]time.Time{}, elected: map[string]int64{}, checked: map[string]time.Time{},
	}
	for _, part := range append(log.Parts(), buckets...) {
		if part.Replicated() {
			c.parts = append(c.parts, part)
		}
	}
	return c
}

func (c *Checker) pace(ctx context.Context, bytes int) (err error) {
	for ; bytes > 0 && err == nil; bytes -= burst {
		err = c.limiter.WaitN(ctx, min(bytes, burst))
	}
	return err
}

// Run checks until ctx ends.
func (c *Checker) Run(ctx context.Context) {
	var rounds sync.WaitGroup
	never := func(time.Time) bool { return false }
	for name, read := range map[string]func(context.Context, streams.Pace) error{"the stream": c.log.ReadLive, "the archive": c.log.ReadArchived} {
		rounds.Go(func() { c.repeat(ctx, name, func() (bool, error) { return false, read(ctx, c.pace) }, never) })
	}
	for _, part := range c.parts {
		rounds.Go(func() {
			c.repeat(ctx, "the replicas of "+part.Name(), func() (bool, error) { return c.check(ctx, part) }, func(since time.Time) bool {
				return c.watch(ctx, part) || part.Suspected(since)
			})
		})
	}
	rounds.Wait()
}

// repeat rests ten times as long as a round took. It rests only as long if there is an
// alarm, or if the round met damage: its time then went into healing, and more may follow.
func (c *Checker) repeat(ctx context.Context, name string, round func() (damaged bool, _ error), alarm func(since time.Time) bool) {
	c.locked(func() { c.checked[name] = time.Time{} })
	ended, took, rest := time.Now(), time.Duration(0), min(c.every, 10*time.Second)
	for alarmed := false; pause.For(ctx, min(c.every, 2*time.Second)); {
		alarmed = alarm(ended) || alarmed
		if rested := time.Since(ended); rested < rest && (!alarmed || rested < took) {
			continue
		}
		began := time.Now()
		damaged, err := round()
		ended, took, alarmed = time.Now(), time.Since(began), false
		rest = max(c.every, 10*took)
		if damaged {
			rest = max(c.every, took)
		}
		if err == nil {
			c.locked(func() { c.checked[name] = began })
			continue
		}
		rest = min(c.every, max(took, 10*time.Second))
		if ctx.Err() == nil && !errors.Is(err, ledger.ErrUnavailable) && !streams.Transient(err) { // an outage is reported elsewhere
			c.logger.Warn("cannot check "+name, "error", err)
		}
	}
}

func (c *Checker) locked(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn()
}

// Checked returns a time since which everything has been read, or zero.
func (c *Checker) Checked() (since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range c.checked {
		if at.IsZero() {
			return at
		} else if since.IsZero() || at.Before(since) {
			since = at
		}
	}
	return since
}
