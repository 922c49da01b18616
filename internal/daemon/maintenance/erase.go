package maintenance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// Erase removes a job, with the probes and look-ups that quote it. It reads the
// whole log to find those, and is safe to repeat.
func (m *Maintainer) Erase(ctx context.Context, jid string, order api.Erasure) (api.Erased, error) {
	if strings.TrimSpace(order.Reason) == "" {
		return api.Erased{}, fmt.Errorf("%w: an erasure needs a reason, which stays in the ledger", ledger.ErrInvalid)
	}
	m.removing.Lock()
	defer m.removing.Unlock()
	if err := m.Log.Archive(ctx, 0); err != nil && !errors.Is(err, ledger.ErrDamaged) { // an earlier attempt's rest
		return api.Erased{}, err
	}
	t, err := m.trace(ctx, jid)
	if err != nil {
		return api.Erased{}, err
	}
	doc := api.Erased{Seq: t.removedBy, Lookups: sorted(t.lookups), Related: sorted(t.related)}
	doc.Already = !t.stored && len(t.lookups) == 0
	if !doc.Already {
		jids := append([]string{jid}, doc.Lookups...)
		doc.Seq, err = m.Log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: jids, Reason: order.Reason, User: order.User})
	}
	if doc.Seq != 0 {
		err = errors.Join(err, m.Views.Scrub(ctx))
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

func (m *Maintainer) trace(ctx context.Context, jid string) (traces, error) {
	t := traces{lookups: map[string]bool{}, related: map[string]bool{}}
	for e, err := range m.Log.Read(ctx, ledger.Filter{JID: jid}) {
		if err != nil {
			return t, err
		}
		t.stored, t.removedBy = t.stored || e.RemovedBy == 0, max(t.removedBy, e.RemovedBy)
	}
	// The views may have a job whose events the log has lost.
	if j, err := job.Show(ctx, m.Log, m.Views, jid, job.Nobody); err == nil {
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
		name = msgpack.FromText(jid)
	}
	for e, err := range m.Log.Read(ctx, ledger.Filter{}) {
		switch {
		case err != nil:
			return t, err
		case e.JID == "" || e.JID == jid || !bytes.Contains(e.Data, name):
		case result.ReportsOnJobs(e.Payload().Function()), e.Payload().Batch.Of == jid:
			t.lookups[e.JID] = true
		default:
			t.related[e.JID] = true
		}
	}
	maps.DeleteFunc(t.related, func(id string, _ bool) bool { return t.lookups[id] })
	return t, nil
}
