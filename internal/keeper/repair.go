package keeper

import (
	"context"
	"io"

	"jobledger/internal/api"
	"jobledger/internal/backup"
	"jobledger/internal/inside"
	"jobledger/internal/merkle"
	"jobledger/internal/patrol"
	"jobledger/jid"
)

// Repair puts back from a packed backup what the log has lost, and then reads all of it.
func (k *Keeper) Repair(ctx context.Context, jids *jid.Allocator, packed io.Reader) (api.Repaired, error) {
	k.removing.Lock()
	defer k.removing.Unlock()
	if err := k.mend(ctx); err != nil {
		return api.Repaired{}, err
	}
	events, bodies, err := backup.Repair(ctx, k.Log, k.Views, jids, packed)
	if err != nil {
		return api.Repaired{}, err
	}
	k.audited.Store(nil)
	k.missed.Store(nil)
	log := k.Log.Inside(inside.Key{})
	if err := log.ReadArchived(ctx, patrol.Unpaced); err != nil {
		return api.Repaired{}, err
	} else if err := log.ReadLive(ctx, patrol.Unpaced); err != nil {
		return api.Repaired{}, err
	}
	stats, err := k.Log.Stats(ctx)
	if err != nil {
		return api.Repaired{}, err
	}
	unseen, err := merkle.Unseen(ctx, k.Log, k.Views)
	if err != nil {
		return api.Repaired{}, err
	}
	// The tree cannot tell whether the views had a body. A rebuild forgets what they remember of other losses.
	doc := api.Repaired{Events: events, Bodies: bodies, Rebuilt: unseen || bodies > 0 && stats.Damage == nil}
	if doc.Rebuilt {
		if err := k.Views.Rebuild(ctx); err != nil {
			return doc, err
		}
	}
	status, err := k.Status(ctx)
	doc.Damage = status.Damage
	return doc, err
}

func (k *Keeper) mend(ctx context.Context) error {
	if k.Mend == nil {
		return nil
	}
	return k.Mend(ctx)
}
