package maintenance

import (
	"context"
	"fmt"
	"io"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/history"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

// Repair puts back from a packed backup what the log has lost, and then reads all of it.
func (m *Maintainer) Repair(ctx context.Context, packed io.Reader) (api.Repaired, error) {
	m.removing.Lock()
	defer m.removing.Unlock()
	if err := m.mend(ctx); err != nil {
		return api.Repaired{}, err
	}
	doc, err := history.Repair(ctx, m.Storage, m.Views, m.JIDs, m.Tokens, packed)
	if err != nil {
		return api.Repaired{}, err
	}
	m.audited.Store(nil)
	m.missed.Store(nil)
	if err := m.Storage.ReadArchived(ctx, streams.Unpaced); err != nil {
		return api.Repaired{}, err
	} else if err := m.Storage.ReadLive(ctx, streams.Unpaced); err != nil {
		return api.Repaired{}, err
	}
	stats, err := m.Log.Stats(ctx)
	if err != nil {
		return api.Repaired{}, err
	}
	unseen, err := history.DiffersFromTree(ctx, m.Storage, m.Views)
	if err != nil {
		return api.Repaired{}, err
	}
	// The tree cannot tell whether the views had a body. A rebuild forgets what they remember of other losses.
	doc.Rebuilt = unseen || doc.Bodies > 0 && stats.Damage == nil
	if doc.Rebuilt {
		if err := m.Views.Rebuild(ctx); err != nil {
			return doc, err
		}
	}
	status, err := m.Status(ctx)
	doc.Damage = status.Damage
	return doc, err
}

func (m *Maintainer) mend(ctx context.Context) error {
	if m.Mend == nil {
		return nil
	}
	return m.Mend(ctx)
}

// Verify audits the ledger, and keeps the verdict for [Maintainer.Status].
func (m *Maintainer) Verify(ctx context.Context, heads []format.TreeHead) (api.Report, error) {
	m.removing.Lock()
	defer m.removing.Unlock()
	// The replicas come first, since reading the log would have them healed.
	faulty, err := m.Checker.Inspect(ctx)
	if err != nil {
		return api.Report{}, fmt.Errorf("%w: %s", ledger.ErrUnavailable, err.Error())
	}
	report, err := history.Verify(ctx, m.Storage, m.Views, heads)
	if err == nil {
		m.audited.Store(new(report))
	}
	for _, what := range faulty {
		report.OK, report.Damage = false, append(slices.Clip(report.Damage), api.Finding{Kind: "replica", Message: what})
	}
	return report, err
}

// Rebuild folds the views anew, which accepts the log as it is.
func (m *Maintainer) Rebuild(ctx context.Context) error {
	m.audited.Store(nil)
	return m.Views.Rebuild(ctx)
}
