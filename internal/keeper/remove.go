package keeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/inside"
	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/internal/when"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// expiryInterval is a tenth of the shortest rule, and at most an hour: each run
// that finds something ends a segment. It is 0 if nothing expires.
func (k *Keeper) expiryInterval() (interval time.Duration) {
	for _, rule := range k.Retention {
		if every := min(max(rule.Keep/10, tick), time.Hour); rule.Keep > 0 && (interval == 0 || every < interval) {
			interval = every
		}
	}
	return interval
}

// expireAtOnce bounds the jobs that one pass over the segments removes.
const expireAtOnce = 20_000

// expirer times on the monotonic clock how long the log has been quiet, so that an
// idle ledger is not taken for one whose clock has jumped.
func (k *Keeper) expirer() func(context.Context) error {
	var head uint64
	since := time.Now()
	return func(ctx context.Context) error {
		now, position := time.Now(), k.Views.Status().Position
		// The quiet before a jump says nothing for the clock after it.
		if jump := now.Round(0).Sub(since) - now.Sub(since); position != head || jump > time.Hour {
			head, since = position, now
		}
		return k.expire(ctx, now, now.Sub(since))
	}
}

func (k *Keeper) expire(ctx context.Context, now time.Time, quiet time.Duration) error {
	k.removing.Lock()
	defer k.removing.Unlock()
	for i := 0; i < len(k.Retention); {
		rule := k.Retention[i]
		until, err := k.Views.Inside(inside.Key{}).Ago(ctx, rule.Keep, now, quiet)
		if err != nil {
			return err
		}
		jids, err := job.Inside(inside.Key{}).Expired(ctx, k.Views, k.Retention, i, until.Add(rule.Keep), expireAtOnce)
		if err == nil && jids != nil {
			reason := fmt.Sprintf("jobs of %s are kept for %s", rule.Fun, when.Format(rule.Keep))
			if _, err = k.Log.Remove(ctx, ledger.Removal{Kind: subjects.Expire, JIDs: jids, Reason: reason}); err == nil {
				k.Logger.Info("jobs expired", "count", len(jids), "reason", reason)
			}
		}
		if err != nil {
			return err
		} else if len(jids) < expireAtOnce {
			i++
		}
	}
	return nil
}

// Erase removes a job, with the probes and look-ups that quote it. It reads the
// whole log to find those, and is safe to repeat.
func (k *Keeper) Erase(ctx context.Context, jid string, order api.Erasure) (api.Erased, error) {
	if strings.TrimSpace(order.Reason) == "" {
		return api.Erased{}, fmt.Errorf("%w: an erasure needs a reason, which stays in the ledger", ledger.ErrInvalid)
	}
	k.removing.Lock()
	defer k.removing.Unlock()
	if err := k.Log.Archive(ctx, 0); err != nil && !errors.Is(err, ledger.ErrDamaged) { // an earlier attempt's rest
		return api.Erased{}, err
	}
	t, err := k.trace(ctx, jid)
	if err != nil {
		return api.Erased{}, err
	}
	doc := api.Erased{Seq: t.removedBy, Lookups: sorted(t.lookups), Related: sorted(t.related)}
	if doc.Already = !t.stored && len(t.lookups) == 0; !doc.Already {
		jids := append([]string{jid}, doc.Lookups...)
		doc.Seq, err = k.Log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: jids, Reason: order.Reason, User: order.User})
	}
	if doc.Seq != 0 {
		err = errors.Join(err, k.Views.Scrub(ctx))
	}
	return doc, err
}

func sorted(set map[string]bool) []string {
	return append([]string{}, slices.Sorted(maps.Keys(set))...)
}

// traces are where a job has left anything.
type traces struct {
	stored           bool
	removedBy        uint64
	lookups, related map[string]bool
}

func (k *Keeper) trace(ctx context.Context, jid string) (traces, error) {
	t := traces{lookups: map[string]bool{}, related: map[string]bool{}}
	for e, err := range k.Log.Read(ctx, ledger.Filter{JID: jid}) {
		if err != nil {
			return t, err
		}
		t.stored, t.removedBy = t.stored || e.RemovedBy == 0, max(t.removedBy, e.RemovedBy)
	}
	// The views may have a job whose events the log has lost.
	if j, err := job.Show(ctx, k.Log, k.Views, jid, job.Nobody); err == nil {
		t.stored = true
		for _, child := range j.Children {
			t.related[child.Summary.JID] = true
		}
	}
	if !t.stored && t.removedBy == 0 {
		return t, fmt.Errorf("job %q: %w", jid, ledger.ErrNotFound)
	}

	// A short JID counts only as a whole value, or it would be found in anything.
	name := []byte(jid)
	if len(jid) < 16 {
		name = pack.FromText(jid)
	}
	for e, err := range k.Log.Read(ctx, ledger.Filter{}) {
		switch {
		case err != nil:
			return t, err
		case e.JID == "" || e.JID == jid || !bytes.Contains(e.Data, name):
		case payload.ReportsOnJobs(pack.Text(payload.Fun(e.Data))):
			t.lookups[e.JID] = true
		default:
			t.related[e.JID] = true
		}
	}
	maps.DeleteFunc(t.related, func(id string, _ bool) bool { return t.lookups[id] })
	return t, nil
}
