// Package keeper does what a ledger needs done over time: it bounds the stream,
// expires jobs, writes checkpoints and watches for damage. It also erases.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/audit"
	"jobledger/internal/checkpoint"
	"jobledger/internal/datadir"
	"jobledger/internal/inside"
	"jobledger/internal/merkle"
	"jobledger/internal/patrol"
	"jobledger/internal/pause"
	"jobledger/internal/report"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
)

// A Policy is what an operator wants of a keeper.
type Policy struct {
	// The stream holds no more than these for longer than it takes to archive.
	LiveEvents, LiveBytes uint64
	Retention             []report.Rule
	// CheckpointDir, if set, gets a checkpoint at each interval in which the log grew.
	CheckpointDir   string
	CheckpointEvery time.Duration
	// SilentAfter is how long a minion may give no answer before it counts as silent.
	SilentAfter time.Duration
	Check       patrol.Policy
}

// Default is the policy of an operator who says nothing.
var Default = Policy{LiveEvents: 50_000, LiveBytes: 1 << 30, CheckpointEvery: time.Hour, SilentAfter: 24 * time.Hour, Check: patrol.Default}

// A Keeper keeps one log. Any number may share it.
type Keeper struct {
	Policy
	Log    *ledger.Log
	Views  *projections.Store
	Signer *checkpoint.Signer
	Patrol *patrol.Patrol
	Logger *slog.Logger
	// Room, if set, is that of [ledger.Options].
	Room func(size int) error
	// Failure, if set, says why the embedded NATS cannot store writes.
	Failure func() error
	// Differences, if set, is that of [api.Status].
	Differences func() []string
	// Mend, if set, keeps damage in the embedded NATS's files from spreading.
	Mend func(context.Context) error
	// OnOutage, if set, is called every few seconds while the log does not answer,
	// and told whether that has lasted longer than an election.
	OnOutage func(lasting bool)

	// removing keeps this server's removals out of its audits.
	removing sync.Mutex
	audited  atomic.Pointer[api.Report]
	latest   atomic.Pointer[api.Status]
	missed   atomic.Pointer[string]
	full     atomic.Pointer[string]
	outage   atomic.Pointer[error]
	census   atomic.Pointer[api.Census]
	oldest   atomic.Pointer[time.Time]
}

const (
	tick = 250 * time.Millisecond
	// backoff is how long a failed task rests.
	backoff = 10 * time.Second
)

// Run does the keeper's tasks until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	every := func(interval time.Duration, what string, task func(context.Context) error) {
		tasks.Go(func() {
			for wait := tick; pause.For(ctx, wait); {
				wait = interval
				if err := task(ctx); err != nil && ctx.Err() == nil {
					if wait = backoff; errors.Is(err, ledger.ErrUnavailable) {
						wait = probeTime // an election passes, and the probe reports an outage
					}
					if k.Outage() == nil {
						k.Logger.Warn("cannot "+what, "error", err)
					}
				}
			}
		})
	}
	tasks.Go(func() { k.probe(ctx) })
	tasks.Go(func() { k.Patrol.Run(ctx) })
	every(tick, "archive", k.bounder())
	every(time.Second, "look for damage", k.watcher())
	every(time.Second, "scrub the views", k.scrubber())
	every(min(cmp.Or(k.expiryInterval(), time.Minute), time.Minute), "find the oldest job", func(ctx context.Context) error {
		oldest, err := job.Inside(inside.Key{}).Oldest(ctx, k.Views)
		k.oldest.Store(&oldest)
		return err
	})
	if interval := k.expiryInterval(); interval > 0 {
		every(interval, "expire jobs", k.expirer())
	}
	if k.CheckpointDir != "" {
		every(k.CheckpointEvery, "write a checkpoint", k.signer())
	}
	tasks.Wait()
}

// bounder archives a quarter more than it must, so that segments are not tiny.
// Its first run finishes what a crash may have left.
func (k *Keeper) bounder() func(context.Context) error {
	tidied := false
	return func(ctx context.Context) error {
		s, err := k.Log.Inside(inside.Key{}).Glance(ctx)
		if err != nil {
			return err
		}
		var through uint64
		if over := max(float64(s.LiveEvents)/float64(k.LiveEvents), float64(s.LiveBytes)/float64(k.LiveBytes)); over > 1 {
			through = s.Head - uint64(0.75*float64(s.LiveEvents)/over)
		} else if tidied && !s.Unfinished {
			return nil
		}
		err = k.Log.Archive(ctx, through)
		tidied = err == nil
		return err
	}
}

// watcher logs each piece of damage once, and contains it.
func (k *Keeper) watcher() func(context.Context) error {
	var logged []string
	return func(ctx context.Context) error {
		s, err := k.Status(ctx)
		if err != nil {
			return err
		}
		found := false
		for _, what := range s.Damage {
			if !slices.Contains(logged, what) {
				found = true
				k.Logger.Error("the ledger is damaged, and goes on recording; see docs/history.md", "what", what)
			}
		}
		logged = s.Damage
		if found {
			return k.mend(ctx)
		}
		return nil
	}
}

// scrubber takes the erasures of any server out of this one's files.
func (k *Keeper) scrubber() func(context.Context) error {
	return func(ctx context.Context) error {
		if s := k.Views.Status(); s.Scrubbed == s.Erasures {
			return nil
		}
		return k.Views.Scrub(ctx)
	}
}

func (k *Keeper) signer() func(context.Context) error {
	var last merkle.Head
	return func(ctx context.Context) error {
		head, err := merkle.Current(ctx, k.Views)
		if err != nil || head == last {
			return err
		}
		path := filepath.Join(k.CheckpointDir, fmt.Sprintf("%s-%d.checkpoint", time.Now().UTC().Format("20060102T150405Z"), head.Size))
		if err = datadir.WriteOnce(path, []byte(k.Signer.Sign(head))); err == nil {
			last, err = head, os.Chmod(path, 0o644) // it is meant to be copied elsewhere
		}
		return err
	}
}

// Verify audits the ledger, and keeps the verdict for [Keeper.Status].
func (k *Keeper) Verify(ctx context.Context, heads []merkle.Head) (api.Report, error) {
	k.removing.Lock()
	defer k.removing.Unlock()
	// The replicas come first, since reading the log would have them healed.
	wanting, err := k.Patrol.Inspect(ctx)
	if err != nil {
		return api.Report{}, fmt.Errorf("%w: %s", ledger.ErrUnavailable, err.Error())
	}
	report, err := audit.Verify(ctx, k.Log, k.Views, heads)
	if err == nil {
		k.audited.Store(new(report))
	}
	for _, what := range wanting {
		report.OK, report.Damage = false, append(slices.Clip(report.Damage), api.Finding{Kind: "replica", Message: what})
	}
	return report, err
}

// Rebuild folds the views anew, which accepts the log as it is.
func (k *Keeper) Rebuild(ctx context.Context) error {
	k.audited.Store(nil)
	return k.Views.Rebuild(ctx)
}
