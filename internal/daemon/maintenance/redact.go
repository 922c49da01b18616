package maintenance

import (
	"context"
	"errors"
	"slices"

	"jobledger/internal/api"
	"jobledger/ledger"
)

const maxPathsOfJob = 50

// Redact takes secrets out of stored history. It returns when this server's views have been folded again.
func (m *Maintainer) Redact(ctx context.Context, order api.Redaction) (api.Redacted, error) {
	if !order.DryRun {
		m.removing.Lock()
		defer m.removing.Unlock()
	}
	doc, places := api.Redacted{Jobs: []api.RedactedJob{}}, map[string]int{}
	var err error
	doc.Seq, err = m.Log.Redact(ctx, ledger.RedactOrder(order), func(e ledger.Redacted) {
		doc.Events++
		i, known := places[e.JID]
		if !known && len(doc.Jobs) == api.MaxPage {
			doc.Cut = true
			return
		} else if !known {
			i, places[e.JID] = len(doc.Jobs), len(doc.Jobs)
			doc.Jobs = append(doc.Jobs, api.RedactedJob{JID: e.JID, Paths: []string{}})
		}
		j := &doc.Jobs[i]
		j.Events++
		for _, path := range e.Paths {
			if len(j.Paths) < maxPathsOfJob && !slices.Contains(j.Paths, path) {
				j.Paths = append(j.Paths, path)
			}
		}
	})
	if doc.Seq != 0 {
		err = errors.Join(err, m.Views.Sync(ctx))
	}
	return doc, err
}
