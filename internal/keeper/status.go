package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/inside"
	"jobledger/internal/pack"
	"jobledger/internal/pause"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// Status returns how the ledger stands.
func (k *Keeper) Status(ctx context.Context) (api.Status, error) {
	s, err := k.Log.Stats(ctx)
	if err != nil {
		return api.Status{}, err
	}
	doc := api.Status{
		Head: s.Head, LiveEvents: s.LiveEvents, LiveBytes: s.LiveBytes, Archived: s.Archived, Segments: s.Segments, SegmentBytes: s.SegmentBytes,
		Views: api.ViewsOf(k.Views.Status()), PublicKey: k.Signer.PublicKey, Lost: s.Lost, Damage: append([]string{}, s.Damage...),
	}
	doc.Replicas, doc.Current, doc.Leader, doc.Census = s.Replicas, s.Current, s.Leader, k.census.Load()
	for _, server := range s.Servers {
		doc.NATS = append(doc.NATS, k.describe(server))
	}
	if since := k.Patrol.Checked(); !since.IsZero() {
		doc.Checked = api.TimeOf(since)
	}
	if err := k.Unwritable(); err != nil {
		doc.Full = err.Error()
	} else if full := k.full.Load(); full != nil && k.Room == nil {
		doc.Full = *full
	}
	if k.Differences != nil {
		doc.Differences = k.Differences()
	}
	if oldest := k.oldest.Load(); oldest != nil {
		doc.Oldest = api.TimeOf(*oldest)
	}
	note := func(what string) {
		if what != "" && !slices.Contains(doc.Damage, what) {
			doc.Damage = append(doc.Damage, what)
		}
	}
	note(k.Views.Divergence())
	if missed := k.missed.Load(); missed != nil {
		note(*missed)
	}
	if report := k.audited.Load(); report != nil && !report.OK {
		note("the last audit failed: " + report.Damage[0].Message)
	}
	k.latest.Store(&doc)
	return doc, nil
}

// remembered is how long a healing is shown: the disk that needed it may be failing.
const remembered = 7 * 24 * time.Hour

func (k *Keeper) describe(s ledger.Server) api.NATSServer {
	doc := api.NATSServer{Name: s.Name}
	switch behind := k.Patrol.Behind(s.Name); {
	case s.Offline:
		doc.Lag = "does not answer"
	case !s.Current:
		doc.Lag = "is behind in stream LEDGER"
	case behind != nil:
		doc.Lag = "is behind in stream " + strings.Join(behind, " and ")
	}
	doc.Current = doc.Lag == ""
	doc.Damage, doc.Steps = k.Patrol.Damage(s.Name)
	if time.Since(s.Healed) < remembered {
		doc.Healed, doc.Loss = api.TimeOf(s.Healed), s.Loss
	}
	return doc
}

// Missed notes that a job lacked an event which the views remember. A reader of
// one job sees no hole, so the log cannot tell.
func (k *Keeper) Missed(jid, what string) {
	k.missed.CompareAndSwap(nil, new(fmt.Sprintf("job %q: %s", jid, what)))
}

// Latest returns the status as it was last asked for, which is each second.
func (k *Keeper) Latest() api.Status {
	if s := k.latest.Load(); s != nil {
		return *s
	}
	return api.Status{}
}

// surveyTime is how long a survey waits for the views.
const surveyTime = 2 * time.Second

// Survey is [Keeper.Status] with a new census, if the views are quick to catch up.
// That also holds them against the log, which shows one that ends too early.
func (k *Keeper) Survey(ctx context.Context) (api.Status, error) {
	limited, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	if c, err := job.Inside(inside.Key{}).Count(limited, k.Views, time.Now().Add(-k.SilentAfter)); err == nil {
		k.census.Store(&api.Census{
			Jobs: c.Jobs, Verdicts: pack.Sorted[job.Verdict, int](c.Verdicts),
			Minions: c.Minions, Failing: c.Failing, Silent: c.Silent, SilentAfter: k.SilentAfter.Seconds(),
		})
	}
	return k.Status(ctx)
}

// An election takes up to nine seconds, so it is an outage after so many probes.
const probeTime, probes = 3 * time.Second, 3

// probe keeps asking the log for its head.
func (k *Keeper) probe(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, probeTime)
		_, err := k.Log.Head(limited)
		cancel()
		if errors.Is(err, ledger.ErrUnavailable) { // for a reason that it has found out
			k.refuse(err)
			pause.For(ctx, time.Second)
			continue
		} else if !errors.Is(err, context.DeadlineExceeded) {
			if failures = 0; k.outage.Swap(nil) != nil {
				k.Logger.Info("the log answers again")
			}
			pause.For(ctx, time.Second/2)
			continue
		}
		if failures++; failures == probes {
			k.refuse(k.explainSilence(time.Now().Add(-probes * probeTime).Format(time.RFC3339)))
		}
		if k.OnOutage != nil {
			k.OnOutage(failures > probes)
		}
	}
}

func (k *Keeper) explainSilence(since string) error {
	if k.Failure == nil {
		return fmt.Errorf("%w: the stream LEDGER has had no leader with a majority since %s: check that most NATS servers are up, can be reached and have it",
			ledger.ErrUnavailable, since)
	} else if err := k.Failure(); err != nil {
		return fmt.Errorf("%w: %s", ledger.ErrUnavailable, err.Error())
	}
	return fmt.Errorf("%w: the embedded NATS has not answered since %s: check the disk of the data directory, and the machine's load", ledger.ErrUnavailable, since)
}

func (k *Keeper) refuse(why error) {
	if k.outage.Swap(&why) == nil {
		k.Logger.Error("requests are refused", "error", why)
	}
}

// Outage returns why the log has not answered for a while, or nil.
func (k *Keeper) Outage() error {
	if err := k.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// CheckRoom fails with [ledger.ErrFull] if even a small write would.
func (k *Keeper) CheckRoom() error {
	if k.Room == nil {
		return nil
	}
	return k.Room(0)
}

// Unwritable returns why an embedded ledger takes no writes, or nil. It needs no write to find out.
func (k *Keeper) Unwritable() error {
	if k.Failure != nil {
		if err := k.Failure(); err != nil {
			return err
		}
	}
	return k.CheckRoom()
}

// Appended takes note of how an append has ended: a cluster tells in no other way that it is full.
func (k *Keeper) Appended(err error) {
	if errors.Is(err, ledger.ErrFull) {
		k.full.Store(new(err.Error()))
	} else if err == nil && k.full.Load() != nil {
		k.full.Store(nil)
	}
}
