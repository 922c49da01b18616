package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"jobledger/internal/api"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

func (a *audit) checkViews(ctx context.Context, views *projections.Store) error {
	// The views still show what a damaged log has lost, which is no fault of theirs.
	whole := !slices.ContainsFunc(a.report.Damage, func(f api.Finding) bool { return f.Kind != kindCheckpoint })
	err := views.Sync(ctx)
	if note := views.Divergence(); note != "" {
		a.find(api.Finding{Kind: kindDiverged, Message: note})
	}
	if err != nil || !whole {
		return err
	}

	counts, examples := map[string]int{}, map[string]string{}
	var blocks []api.Finding
	position, err := views.Compare(ctx, func(view, key string) bool {
		counts[view]++
		examples[view] = cmp.Or(examples[view], key)
		if first, last, ok := blockOf(key); ok && view == TreeView.Name && len(blocks) < maxFindings {
			blocks = append(blocks, api.Finding{First: first, Last: last})
		}
		return true
	})
	if errors.Is(err, ledger.ErrDamaged) {
		a.find(api.Finding{Kind: kindView, Message: err.Error()})
		return nil
	} else if err != nil {
		return err
	}
	if part := views.Status().Masking.Unfinished; len(counts) > 0 && part != 0 {
		return fmt.Errorf("%w: the redaction of event %d has not ended; wait for it, or run ledger redact again", ledger.ErrUnavailable, part)
	} else if len(counts) > 0 {
		if err := a.checkNothingRemoved(ctx, position); err != nil {
			return err
		}
	}
	a.report.ViewsCompared = true

	if counts[TreeView.Name] > 0 && blocks == nil && lastBlock(position) <= position {
		blocks = []api.Finding{{First: lastBlock(position), Last: position}}
	}
	for _, f := range blocks {
		f.Kind = kindDiverged
		f.Message = span(f.First, f.Last) + ": one or more differ from what the server saw, or its tree was edited"
		a.find(f)
		delete(counts, TreeView.Name)
	}
	for _, view := range slices.Sorted(maps.Keys(counts)) {
		a.find(api.Finding{Kind: kindView, Message: fmt.Sprintf(
			"the %s view differs from a fresh fold in %d of its rows, such as %.80q", cmp.Or(view, "store's own"), counts[view], examples[view])})
	}
	return nil
}

// checkNothingRemoved fails if a removal has come since a position: a fresh fold
// then met stubs, where the views to compare had seen the events.
func (a *audit) checkNothingRemoved(ctx context.Context, position uint64) error {
	for e, err := range a.log.Read(ctx, ledger.Filter{After: position}) {
		if err != nil {
			return err
		} else if e.Kind.Removes() || e.Kind == subjects.Redact {
			return fmt.Errorf("%w: event %d removed jobs or secrets during the audit; run it again", ledger.ErrUnavailable, e.Seq)
		}
	}
	return nil
}
