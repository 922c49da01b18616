package eventlog

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/pause"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/subjects"
)

// A Draft is a record, and the message that will store it.
type Draft struct {
	event.Record
	// Large is true if its body does not fit a message.
	Large bool

	msg *nats.Msg
}

// A message leaves this much of the size limit to its headers.
const maxMessage, headerRoom = 1 << 20, 8 << 10

// Writable fails with [errs.ErrInvalid] if the log is a backup.
func (l *Log) Writable() error {
	if l.backup != nil {
		return fmt.Errorf("%w: a backup can only be read; restore it first", errs.ErrInvalid)
	}
	return nil
}

// Draft encodes a record that has been checked, with what was masked in it.
func (l *Log) Draft(ctx context.Context, r event.Record, masked format.Masking) (*Draft, error) {
	if err := l.Writable(); err != nil {
		return nil, err
	}
	r.Origin = cmp.Or(r.Origin, l.origin)
	m, err := format.Encode(ctx, r, masked)
	if err != nil {
		return nil, err
	}
	room := min(maxMessage, int(l.js.Conn().MaxPayload())) - headerRoom
	return &Draft{Record: r, Large: len(m.Data) > room, msg: &nats.Msg{Header: m.Header, Data: m.Data}}, nil
}

// Size returns the bytes of its message's body.
func (d *Draft) Size() int { return len(d.msg.Data) }

// A Claim stores a draft on a subject if that is empty, and else returns what is there.
type Claim func(subjects.Subject) (seq uint64, taken *format.Entry, err error)

// Write stores the draft of a job's record where choose claims a subject for it, unless
// the job has been removed. After a write that NATS has not settled, choose is called again.
func (l *Log) Write(ctx context.Context, d *Draft, choose func(Claim) (event.Receipt, error)) (event.Receipt, error) {
	attempt := func() (event.Receipt, error) {
		l.appending.RLock()
		defer l.appending.RUnlock()
		entries, err := l.archivedJob(ctx, l.store.Recent, d.JID)
		if err != nil {
			return event.Receipt{}, err
		} else if entries.RemovedBy != 0 {
			return event.Receipt{Seq: entries.RemovedBy, Outcome: event.Removed}, nil
		}
		// The stream's guard ends at the archive's boundary.
		return choose(func(subject subjects.Subject) (uint64, *format.Entry, error) {
			if taken, err := l.archived(ctx, entries, subject); taken != nil || err != nil {
				return d.unlessSame(taken, err)
			}
			return l.claim(ctx, subject, d)
		})
	}
	return l.withBody(ctx, d, func() (event.Receipt, error) { return persist(ctx, attempt) })
}

// WriteAll stores drafts on their home subjects at once, and returns the sequence of the first.
// It returns 0 unless all are known to be stored: [Log.Write] then finds out about each.
func (l *Log) WriteAll(ctx context.Context, drafts []*Draft) (first uint64) {
	const worthwhile = 8 // NATS syncs six times for a batch, and a large draft comes alone
	if len(drafts) < worthwhile || !l.stream.CachedInfo().Config.AllowAtomicPublish {
		return 0
	}
	l.appending.RLock()
	defer l.appending.RUnlock()
	jobs, msgs := map[string]archive.JobEntries{}, make([]*nats.Msg, len(drafts))
	for i, d := range drafts {
		entries, known := jobs[d.JID]
		if !known {
			var err error
			if entries, err = l.archivedJob(ctx, l.store.Recent, d.JID); err != nil {
				return 0
			}
			jobs[d.JID] = entries
		}
		msgs[i] = l.address(d, d.FirstSubject())
		if entries.RemovedBy != 0 || entries.Find(msgs[i].Subject) != 0 {
			return 0
		}
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	first, _ = l.stream.PublishAll(limited, msgs)
	return first
}

// WriteNamed stores one of the ledger's own events, which must fit a message. A repeat
// under the same name is a duplicate, until the first is archived.
func (l *Log) WriteNamed(ctx context.Context, name string, r event.Record) (event.Receipt, error) {
	if err := r.Check(); err != nil {
		return event.Receipt{}, err
	}
	d, err := l.Draft(ctx, r, format.Masking{})
	if err != nil {
		return event.Receipt{}, err
	}
	return persist(ctx, func() (event.Receipt, error) {
		seq, taken, err := l.claim(ctx, subjects.Subject{Kind: r.Kind, Variant: name}, d)
		if taken != nil {
			return event.Receipt{Seq: taken.Seq, Outcome: event.Duplicate}, nil
		}
		return event.Receipt{Seq: seq, Outcome: event.Stored}, err
	})
}

// Note is [Log.WriteNamed] for a value that is never repeated. It returns the event's sequence.
func (l *Log) Note(ctx context.Context, kind subjects.Kind, value any) (uint64, error) {
	data, _ := msgpack.Marshal(value) // always encodes
	receipt, err := l.WriteNamed(ctx, ulid.Make().String(), event.Record{Kind: kind, Occurred: time.Now(), Data: data})
	return receipt.Seq, err
}

// WriteAfter stores a draft on its home subject, unless the stream has a message there
// after the sequence seen. It then fails with [errs.ErrOvertaken].
func (l *Log) WriteAfter(ctx context.Context, d *Draft, seen uint64) error {
	d.msg.Subject = d.FirstSubject().String()
	unsure := false
	attempt := func() (event.Receipt, error) {
		last, err := l.last(ctx, d.msg.Subject)
		var seq uint64
		if err == nil && seqOf(last) <= seen {
			seq, err = l.publish(ctx, d.msg, seqOf(last))
		}
		switch overtaken := seqOf(last) > seen || streams.Taken(err); {
		case overtaken && unsure:
			return event.Receipt{}, nil // perhaps by its own earlier attempt
		case overtaken:
			return event.Receipt{}, errs.ErrOvertaken
		}
		unsure = true
		return event.Receipt{Seq: seq}, err
	}
	_, err := l.withBody(ctx, d, func() (event.Receipt, error) { return persist(ctx, attempt) })
	return err
}

// errUnsettled marks a write that may or may not have happened.
var errUnsettled = errors.New("NATS has not acknowledged it")

// persist repeats an attempt at writing, which looks at the archive afresh.
func persist(ctx context.Context, attempt func() (event.Receipt, error)) (event.Receipt, error) {
	unsettled := func(err error) bool { return errors.Is(err, errUnsettled) }
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	receipt, err := pause.Retry(limited, unsettled, attempt)
	if unsettled(err) {
		err = unavailable(ctx, "append", err)
	}
	return receipt, err
}

// claim is a [Claim] on the stream alone. The guard is on the literal subject: on a
// cluster, a guard with a wildcard misses writes in flight.
func (l *Log) claim(ctx context.Context, subject subjects.Subject, d *Draft) (uint64, *format.Entry, error) {
	msg := l.address(d, subject)
	seq, err := l.publish(ctx, msg, 0)
	if !streams.Taken(err) {
		return seq, nil, err
	}
	taken, err := l.last(ctx, msg.Subject)
	if taken == nil && err == nil && subject.JID != "" {
		taken, err = l.search(ctx, subject)
	}
	if err == nil && (taken == nil || taken.Stub != nil) {
		return 0, nil, errUnsettled // the next attempt finds it in the archive
	}
	return d.unlessSame(taken, err)
}

// unlessSame returns what has taken a subject, or only its sequence if that is d itself, from an earlier attempt.
func (d *Draft) unlessSame(taken *format.Entry, err error) (uint64, *format.Entry, error) {
	if taken != nil && taken.Get(format.HeaderID) == d.msg.Header.Get(format.HeaderID) {
		return taken.Seq, nil, err
	}
	return 0, taken, err
}

// address gives a draft's message its subject, and an id by which that stays taken for
// JetStream's duplicate window, though it is purged. That refuses a repeat which has been held
// up in another process or on the wire. The id is keyed, so that no direct publisher can take it first.
func (l *Log) address(d *Draft, subject subjects.Subject) *nats.Msg {
	d.msg.Subject = subject.String()
	if streams.Shared(l.js) && l.ID() != "" {
		d.msg.Header.Set(jetstream.MsgIDHeader, l.keyed([]byte(d.msg.Subject)))
	}
	return d.msg
}

// keyed returns a digest that only the ledger can make, or "" in a stream without an id.
func (l *Log) keyed(text []byte) string {
	if l.ID() == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(l.ID()))
	mac.Write(text)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:15])
}

// publish fails with an error that is [streams.Taken], errUnsettled, or one of [errs].
func (l *Log) publish(ctx context.Context, msg *nats.Msg, last uint64) (uint64, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	seq, err := l.stream.Publish(limited, msg, last)
	switch {
	case err == nil, streams.Taken(err):
		return seq, err
	case streams.Unsettled(err):
		return 0, fmt.Errorf("%w (%s): %s", errUnsettled, err.Error(), streams.Advice(err))
	}
	return 0, writeFailure(ctx, "append", err)
}
