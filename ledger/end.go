package ledger

import (
	"context"
	"math"

	"jobledger/internal/archive"
)

// A tally is how many subjects of a job the stream has, from first to head. On a
// cluster it tells whether a read of that job is complete.
//
// The read ends at the job's last message, but a leader that has been replaced may
// name an earlier one, or none, and the answer does not say who gave it. The tally
// comes with the stream's state, which does.
type tally struct {
	first, head, subjects uint64
	met                   map[string]bool
}

func (t *tally) meet(m message) {
	if !t.reached() && m.Seq >= t.first {
		t.met[m.Subject] = true
	}
}

func (t *tally) reached() bool { return uint64(len(t.met)) >= t.subjects }

// findEnd sets where a read is complete. That comes from the leader: a consumer
// may live on a replica that has not caught up.
func (c *cursor) findEnd(ctx context.Context) (err error) {
	switch {
	case c.following:
		c.endAt(math.MaxUint64)
		return nil
	case c.filter.JID != "" && c.log.Replicas() > 1:
		err = c.takeTally(ctx)
	default:
		c.end, err = c.log.Head(ctx)
	}
	if err == nil && c.filter.JID != "" && c.log.backup == nil {
		return c.findEndOfJob(ctx)
	}
	c.endAt(c.end)
	return err
}

func (c *cursor) endAt(seq uint64) {
	if c.end = seq; c.filter.Through != 0 {
		c.end = min(seq, c.filter.Through)
	}
}

func (c *cursor) findEndOfJob(ctx context.Context) error {
	last, err := c.log.last(ctx, c.filter.subject())
	if err != nil {
		return err
	} else if last != nil && last.Seq >= c.tally.first { // only a replaced leader has an earlier one
		c.endAt(last.Seq)
		return nil
	}
	m, err := c.log.readable(ctx)
	if err == nil {
		c.endAt(m.Through())
	}
	return err
}

func (c *cursor) takeTally(ctx context.Context) error {
	info, err := c.log.infoOn(ctx, c.filter.subject())
	if err != nil {
		return err
	}
	c.tally = tally{first: max(info.State.FirstSeq, 1), head: info.State.LastSeq, subjects: info.State.NumSubjects, met: map[string]bool{}}
	// What comes before is in the archive, unless the manifest is stale or there is damage.
	// A store never goes back to an older manifest than it has seen.
	for _, manifest := range []func(context.Context) (*archive.Manifest, error){c.log.store.Recent, c.log.store.Manifest} {
		if m, err := manifest(ctx); err == nil && m.Through()+1 >= c.tally.first {
			return nil
		}
	}
	return classify(ctx, "read the archive", c.log.store.Confirm(ctx))
}

// checkEnd reads on if the cursor has ended short of its tally. It believes the
// second end, since a damaged message counts in the tally and is never met.
func (c *cursor) checkEnd(ctx context.Context) error {
	if c.tally.reached() || c.end >= c.tally.head || c.filter.Through != 0 && c.end == c.filter.Through {
		return nil
	}
	if c.filter.After >= c.tally.first {
		for m, err := range c.log.walk(ctx, Filter{JID: c.filter.JID, After: c.tally.first - 1, Through: c.filter.After}, false) {
			if c.tally.meet(m); err != nil || c.tally.reached() {
				return err
			}
		}
	}
	if err := c.log.witness.Confirm(ctx); err != nil {
		return classify(ctx, "read the log", err)
	}
	if err := c.findEndOfJob(ctx); err != nil {
		return err
	}
	return c.run(ctx)
}
