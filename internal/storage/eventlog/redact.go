package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/result"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/subjects"
)

// A redaction's event vouches for this many others at most, so that it fits a message, and they fit in memory.
const replacedAtOnce, replacedBytes = 2000, 16 << 20

// An Edit returns an event's data without its secrets, and nil if it has none.
type Edit func(context.Context, event.Event) ([]byte, format.Masking, error)

// ToEdit is [Log.Decode] for an [Edit]. An unreadable event has the bytes of its message as its data.
func (l *Log) ToEdit(ctx context.Context, m format.Entry) (event.Event, error) {
	e, err := l.Decode(ctx, m)
	if e.Unreadable != "" && !m.PointsToObject() {
		e.Data = m.Data
	}
	return e, err
}

// A redaction is one run of [Log.Redact].
type redaction struct {
	*Log
	order result.Redaction
	edit  Edit
	// owners are those of the redacted events that have large bodies, and inUse the bodies that events point to.
	owners, inUse map[string]bool
	damage        error
}

// Redact passes every event so far through edit, and stores what that returns in its place.
// Hashes stay, so checkpoints hold. Each replacement is vouched for by an event that is
// appended before it is made, and a last event says that all is done.
//
// It calls replaced for each such event, and returns the sequence of that last event.
// It may be stopped at any point, and is then finished by another call.
func (l *Log) Redact(ctx context.Context, order result.Redaction, edit Edit, replaced func(seq uint64)) (uint64, error) {
	if len(order.Reason)+len(order.User) > maxReason {
		return 0, fmt.Errorf("%w: the reason is longer than the limit of %d bytes", errs.ErrLimit, maxReason)
	}
	through, err := l.Head(ctx)
	if err == nil {
		err = l.Archive(ctx, through)
	}
	r := &redaction{Log: l, order: order, edit: edit, owners: map[string]bool{}, inUse: map[string]bool{}}
	for next := uint64(1); err == nil && next <= through; {
		var seqs []uint64
		seqs, next, err = r.segmentFrom(ctx, next)
		for _, seq := range seqs {
			replaced(seq)
		}
		order.Events += len(seqs)
	}
	if err == nil {
		err = r.forgetCopies(ctx, through)
	}
	if err != nil {
		return 0, err
	}
	if r.damage == nil {
		order.Through = through
	}
	order.Done = true
	seq, err := l.Note(ctx, subjects.Redact, order)
	if err == nil && r.damage != nil {
		err = damaged{fmt.Errorf("secrets may remain, since %w; repair the ledger, and redact it again", r.damage)}
	}
	return seq, err
}

// segmentFrom redacts the segment that holds a sequence. It returns what it has replaced, and where the next begins.
func (r *redaction) segmentFrom(ctx context.Context, seq uint64) (replaced []uint64, next uint64, _ error) {
	a := &archiving{Log: r.Log}
	err := a.run(ctx, func(ctx context.Context) error {
		segments := slices.Clone(a.base.Segments)
		i := len(segments) - len(a.base.From(seq))
		if i == len(segments) {
			return fmt.Errorf("%w: the archive ends before event %d", errs.ErrDamaged, seq)
		}
		next = segments[i].Last + 1
		stored, seqs, err := r.replace(ctx, a.base, segments[i])
		if errors.Is(err, errs.ErrMissingOrAltered) {
			r.noteDamage(err)
			r.damage = err
			return nil
		} else if err == nil && seqs != nil {
			segments[i] = stored
			if err = a.commit(ctx, segments, a.base.Pending); err == nil {
				replaced = append(replaced, seqs...)
				err = a.sweep(ctx) // or the archive would take twice its room
			}
		}
		return err
	})
	return replaced, next, err
}

// replace stores a copy of a segment with the edited entries, if there are any, and returns their sequences.
func (r *redaction) replace(ctx context.Context, m *archive.Manifest, s archive.Segment) (_ archive.Segment, seqs []uint64, _ error) {
	old, err := r.archive.Load(ctx, m, s)
	if err != nil {
		return s, nil, err
	}
	// An edited entry can be added only once it is vouched for, so those after it wait too.
	next := format.Segment{First: old.First}
	var waiting, edited []*format.Entry
	for i, size := 0, 0; i < old.Len(); i++ {
		m := old.At(i)
		if changed, err := r.editEntry(ctx, &m); err != nil {
			return s, nil, err
		} else if changed {
			edited, seqs = append(edited, &m), append(seqs, m.Seq)
		}
		r.noteBody(m)
		if seqs == nil {
			continue // most segments have no secret, and are not packed again
		}
		for next.Len()+len(waiting) < i {
			next.Add(old.At(next.Len()))
		}
		waiting, size = append(waiting, &m), size+len(m.Data)
		if edited != nil && len(edited) < replacedAtOnce && size < replacedBytes && i+1 < old.Len() {
			continue
		} else if err := r.vouchFor(ctx, edited); err != nil {
			return s, nil, err
		}
		for _, m := range waiting {
			next.Add(*m)
		}
		waiting, edited, size = nil, nil, 0
	}
	if seqs == nil {
		return s, nil, nil
	}
	r.OnStep("vouched")
	next.Last = old.Last
	stored, _, err := r.putCopy(ctx, &next, old.Leaves())
	return stored.WithDangling(s.Dangling), seqs, err
}

// editEntry reports whether it has changed the entry.
func (r *redaction) editEntry(ctx context.Context, m *format.Entry) (bool, error) {
	e, err := r.ToEdit(ctx, *m)
	if err != nil || e.Data == nil {
		return false, err
	}
	data, masked, err := r.edit(ctx, e)
	if data == nil || err != nil {
		return false, err
	}
	m.Replaces = &format.Replaced{Digest: m.Digest()}
	if e.Unreadable != "" {
		m.Data = data
	} else if *m, err = format.Replace(*m, data, masked); err == nil && m.PointsToObject() {
		var p format.Pointer
		p, err = r.putBody(ctx, format.OwnerOf(*m), rand.Text(), m.Data)
		m.Data, _ = msgpack.Marshal(p) // always encodes
		m.Header[format.HeaderSeal] = []string{r.seal(format.OwnerOf(*m), m.Data)}
	}
	return true, err
}

func (r *redaction) vouchFor(ctx context.Context, entries []*format.Entry) error {
	if entries == nil {
		return nil
	}
	part := result.Redaction{Reason: r.order.Reason, User: r.order.User}
	for _, m := range entries {
		digest := m.OwnDigest()
		part.Seqs, part.Digests = append(part.Seqs, m.Seq), append(part.Digests, digest[:]...)
	}
	by, err := r.Note(ctx, subjects.Redact, part)
	for _, m := range entries {
		m.Replaces.By = by
	}
	return err
}

func (r *redaction) noteBody(m format.Entry) {
	if !m.PointsToObject() {
		return
	}
	p, _ := format.PointerOf(m) // a malformed one names nothing
	r.inUse[p.Name] = true
	if m.Replaces != nil {
		r.owners[format.OwnerOf(m)] = true
	}
}

// forgetCopies deletes what still has the secrets: the bodies that were replaced, in this run or one that
// was cut short, and the stream's files.
func (r *redaction) forgetCopies(ctx context.Context, through uint64) error {
	r.OnStep("replaced")
	stale, err := r.bodies.List(ctx, func(owner string) bool { return r.owners[owner] })
	if err != nil {
		return err
	}
	// A later event may have such an owner too. The body of one in a damaged segment is kept for its repair.
	for m, err := range r.walk(ctx, Filter{After: through}, false) {
		if err != nil {
			return err
		}
		r.noteBody(m)
	}
	for _, ref := range stale {
		if name, _, _ := strings.Cut(strings.TrimPrefix(ref.Name, "body/"), "/"); !r.inUse[name] && r.damage == nil {
			if err := r.bodies.Delete(ctx, ref); err != nil {
				return classify(ctx, "delete a large body", err)
			}
		}
	}
	if err := r.Archive(ctx, math.MaxUint64); err != nil {
		return err
	}
	// NATS deletes a file only once none of its messages is left, so this server's appends wait for a moment.
	a := &archiving{Log: r.Log}
	return a.run(ctx, func(ctx context.Context) error {
		r.appending.Lock()
		defer r.appending.Unlock()
		head, err := r.Head(ctx)
		if err == nil {
			err = a.extend(ctx, head)
		}
		if err != nil || !a.extended || len(a.base.Pending) > 0 {
			return err
		}
		r.awaitOthers(ctx)
		return r.stream.PurgeThrough(ctx, a.base.Through())
	})
}
