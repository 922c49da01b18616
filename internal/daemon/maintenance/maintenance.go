// Package maintenance does what a ledger needs done over time: it archives, expires jobs, writes
// checkpoints, and checks and heals replicas. It also erases, and knows the ledger's status.
package maintenance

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
	"jobledger/internal/auth"
	"jobledger/internal/history"
	"jobledger/internal/pause"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
)

// A Policy is what an operator wants of maintenance.
type Policy struct {
	// The stream holds no more than these for longer than it takes to archive.
	LiveEvents, LiveBytes uint64
	Retention             []job.RetentionRule
	// CheckpointDir, if set, gets a checkpoint at each interval in which the log grew.
	CheckpointDir   string
	CheckpointEvery time.Duration
	// SilentAfter is how long a minion may give no answer before it counts as silent.
	SilentAfter time.Duration
	Check       CheckPolicy
}

// Default is the policy of an operator who says nothing.
var Default = Policy{LiveEvents: 50_000, LiveBytes: 1 << 30, CheckpointEvery: time.Hour, SilentAfter: 24 * time.Hour, Check: DefaultCheck}

// A Maintainer looks after one log. Any number may share it.
type Maintainer struct {
	Policy
	Log     *ledger.Log
	Storage *eventlog.Log
	JIDs    *jid.Allocator
	Tokens  *auth.Store
	Views   *projections.Store
	Signer  *format.Signer
	Checker *Checker
	Logger  *slog.Logger
	// Dir is the data directory.
	Dir string
	// Describe, if set, adds what only the server's settings tell.
	Describe func(*api.Server)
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
	totals   atomic.Pointer[api.Totals]
	oldest   atomic.Pointer[time.Time]
}

const (
	tick = 250 * time.Millisecond
	// restAfterFailure is how long a failed task rests.
	restAfterFailure = 10 * time.Second
	mergeEvery       = 10 * time.Second
)

// Run does the maintenance tasks until ctx ends.
func (m *Maintainer) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	every := func(interval time.Duration, what string, task func(context.Context) error) {
		tasks.Go(func() {
			for wait := tick; pause.For(ctx, wait); {
				wait = interval
				if err := task(ctx); err != nil && ctx.Err() == nil {
					wait = restAfterFailure
					if errors.Is(err, ledger.ErrUnavailable) {
						wait = probeTime // an election passes, and the probe reports an outage
					}
					if m.Outage() == nil {
						m.Logger.Warn("cannot "+what, "error", err)
					}
				}
			}
		})
	}
	tasks.Go(func() { m.probe(ctx) })
	tasks.Go(func() { m.Checker.Run(ctx) })
	every(tick, "archive", m.archiver())
	every(mergeEvery, "merge segments", m.Storage.Merge)
	every(time.Second, "look for damage", m.damageLogger())
	every(time.Second, "scrub the views", m.scrub)
	every(min(cmp.Or(m.expiryInterval(), time.Minute), time.Minute), "find the oldest job", func(ctx context.Context) error {
		oldest, err := job.Oldest(ctx, m.Views)
		m.oldest.Store(&oldest)
		return err
	})
	if interval := m.expiryInterval(); interval > 0 {
		every(interval, "expire jobs", m.expirer())
	}
	if m.CheckpointDir != "" {
		every(m.CheckpointEvery, "write a checkpoint", m.checkpointWriter())
	}
	tasks.Wait()
}

// archiver archives a quarter more than it must, so that segments are not tiny.
// Its first run finishes what a crash may have left.
func (m *Maintainer) archiver() func(context.Context) error {
	tidied := false
	return func(ctx context.Context) error {
		s, err := m.Storage.RoughStats(ctx)
		if err != nil {
			return err
		}
		var through uint64
		if over := max(float64(s.LiveEvents)/float64(m.LiveEvents), float64(s.LiveBytes)/float64(m.LiveBytes)); over > 1 {
			through = s.Head - uint64(0.75*float64(s.LiveEvents)/over)
		} else if tidied && !s.Unfinished {
			return nil
		}
		err = m.Log.Archive(ctx, through)
		tidied = err == nil
		return err
	}
}

// damageLogger logs each piece of damage once, and contains it.
func (m *Maintainer) damageLogger() func(context.Context) error {
	var logged []string
	return func(ctx context.Context) error {
		s, err := m.Status(ctx)
		if err != nil {
			return err
		}
		found := false
		for _, what := range s.Damage {
			if !slices.Contains(logged, what) {
				found = true
				m.Logger.Error("the ledger is damaged, and goes on recording; see docs/how-to/damage.md", "what", what)
			}
		}
		logged = s.Damage
		if found {
			return m.mend(ctx)
		}
		return nil
	}
}

// scrub takes the erasures of any server out of this one's files.
func (m *Maintainer) scrub(ctx context.Context) error {
	if s := m.Views.Status(); s.Scrubbed >= s.Erasures {
		return nil
	}
	return m.Views.Scrub(ctx)
}

func (m *Maintainer) checkpointWriter() func(context.Context) error {
	var last format.TreeHead
	return func(ctx context.Context) error {
		head, err := history.CurrentHead(ctx, m.Views)
		if err != nil || head == last {
			return err
		}
		path := filepath.Join(m.CheckpointDir, fmt.Sprintf("%s-%d.checkpoint", time.Now().UTC().Format("20060102T150405Z"), head.Size))
		if err = datadir.WriteOnce(path, []byte(m.Signer.Sign(head))); err == nil {
			last, err = head, os.Chmod(path, 0o644) // it is meant to be copied elsewhere
		}
		return err
	}
}
