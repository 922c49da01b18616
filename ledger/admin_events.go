package ledger

import (
	"cmp"
	"context"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// A Removal takes whole jobs out of the ledger. It has the Kind [subjects.Erase] or
// [subjects.Expire], the JIDs, a Reason, and the User who says that they asked for it.
type Removal = result.Removal

// Remove appends the removal as an event, or several if it is large, and
// replaces each event of its jobs by a stub. Their hashes stay, so checkpoints
// and proofs still hold. Records for these jobs are dropped from then on.
//
// It returns the sequence of the first event that it appended. If that is not 0,
// the next [Log.Archive] finishes whatever an error has left undone.
func (l *Log) Remove(ctx context.Context, r Removal) (uint64, error) { return l.storage.Remove(ctx, r) }

// Archive moves the events through a sequence from the stream into compressed
// segments. Readers do not notice. It also finishes any removal or earlier run
// that was cut short, which is all that it does for the sequence 0. It may be
// stopped at any point, and any number may run at once.
func (l *Log) Archive(ctx context.Context, through uint64) error {
	return l.storage.Archive(ctx, through)
}

// AppendGap appends a master's or a minion's word that its spool has lost records.
// A repeat under the same id is a [Duplicate], until the first is archived.
func (l *Log) AppendGap(ctx context.Context, id string, r Record) (Receipt, error) {
	r.Kind, r.Occurred = subjects.Gap, time.Now()
	if err := cmp.Or(event.CheckID("gap's id", id), r.Check()); err != nil {
		return Receipt{}, err
	}
	d, err := l.encode(ctx, r, nil)
	if err != nil {
		return Receipt{}, err
	}
	if d.Large {
		r.Data = msgpack.Set(r.Data, "jids", nil) // its period still tells which jobs it may touch
	}
	return l.storage.WriteNamed(ctx, id, r)
}

// A Retirement names Minions that are gone, a Reason, and the User who says so.
type Retirement = result.Retirement

// Retire appends a retirement, and returns its sequence. The minions keep their history,
// but leave the lists and the counts until they return again.
func (l *Log) Retire(ctx context.Context, r Retirement) (uint64, error) {
	data, _ := ValueOf(r) // always encodes
	if err := l.room(len(data)); err != nil {
		return 0, err
	}
	return l.storage.Note(ctx, subjects.Retire, r)
}

// Propose appends a change to the topology, as it is, unless the stream has one
// after the sequence seen: it then fails with [ErrOvertaken].
//
// That guard ends at the archive's boundary, and an answer can be lost, so
// whether the change counts is for the view to say.
// Use [jobledger/projections/topology.Writer], which asks it.
func (l *Log) Propose(ctx context.Context, change Value, seen uint64) error {
	r := Record{Kind: subjects.Topology, Occurred: time.Now(), Data: change}
	if err := r.Check(); err != nil {
		return err
	}
	d, err := l.encode(ctx, r, nil)
	if err != nil {
		return err
	}
	return l.storage.WriteAfter(ctx, d, seen)
}
