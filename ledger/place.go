package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
	"jobledger/internal/payload"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

// home is the subject of the first record of r's kind, job and minion.
func (r Record) home() subjects.Subject {
	return subjects.Subject{Kind: r.Kind, JID: r.JID, Minion: r.Minion}
}

// place gives msg its subject. The first record takes the home subject. A
// later one that adds something takes a variant, named by its content, so a
// repeat of either meets a taken subject. The first message keys that name: it
// is salted, and the name tells nothing once the first is erased.
func (l *Log) place(ctx context.Context, r Record, msg *nats.Msg) (Receipt, error) {
	return persist(ctx, func() (Receipt, error) { return l.placeOnce(ctx, r, msg) })
}

// errUnsettled marks a write that may or may not have happened.
var errUnsettled = errors.New("NATS has not acknowledged it")

// persist repeats an attempt at writing, which looks at the archive afresh.
func persist[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	for deadline, delay := time.Now().Add(patience), time.Millisecond; ; delay = min(2*delay, 50*time.Millisecond) {
		result, err := attempt()
		if !errors.Is(err, errUnsettled) {
			return result, err
		} else if time.Now().After(deadline) || !pause.For(ctx, delay) {
			return result, unavailable(ctx, "append", err)
		}
	}
}

func (l *Log) placeOnce(ctx context.Context, r Record, msg *nats.Msg) (Receipt, error) {
	l.placing.RLock()
	defer l.placing.RUnlock()
	past, err := l.past(ctx, l.store.Recent, r.JID)
	if err != nil {
		return Receipt{}, err
	} else if past.RemovedBy != 0 {
		return Receipt{Seq: past.RemovedBy, Outcome: Removed}, nil
	}
	// The stream's guard ends at the archive's boundary.
	claim := func(subject subjects.Subject) (uint64, *found, error) {
		if taken, err := l.archived(ctx, past, subject); taken != nil || err != nil {
			return taken.unlessItIs(msg, err)
		}
		return l.claim(ctx, subject, msg)
	}

	subject := r.home()
	if r.Kind == subjects.Return && payload.Trimmed(r.Data) {
		whole, err := l.find(ctx, subject, time.Now())
		if err != nil {
			return Receipt{}, err
		} else if whole != nil {
			return Receipt{Seq: whole.Seq, Outcome: Duplicate}, nil
		}
		subject.Trimmed = true
	}
	seq, taken, err := claim(subject)
	if err != nil || taken == nil {
		return Receipt{Seq: seq, Outcome: Stored}, err
	}
	id := r.identity()
	outcome, err := l.compare(ctx, id, taken)
	if err != nil {
		return Receipt{}, err
	} else if outcome == Duplicate {
		return Receipt{Seq: taken.Seq, Outcome: Duplicate}, nil
	}

	mac := hmac.New(sha256.New, taken.Data)
	_, _ = fmt.Fprintf(mac, "%x %x %t %s", id.what, id.whom, id.partial, id.master)
	subject.Variant = hex.EncodeToString(mac.Sum(nil)[:16])
	if seq, taken, err = claim(subject); taken != nil {
		return Receipt{Seq: taken.Seq, Outcome: Duplicate}, nil
	}
	return Receipt{Seq: seq, Outcome: outcome}, err
}

// An identity is all that tells two records of one subject apart.
type identity struct {
	what, whom payload.Digest // what it says, and whom it addresses
	// partial is true of a copy from Salt's bus that lacks something.
	partial bool
	// master is set on a publish: a job is recorded as seen by each of its masters.
	master string
}

func (r Record) identity() (id identity) {
	switch r.Kind {
	case subjects.Publish:
		return identity{payload.Call(r.Data), payload.Audience(r.Data), payload.Announced(r.Data), r.Master}
	case subjects.Return:
		id.what, id.partial = payload.Result(r.Data), payload.Trimmed(r.Data)
	case subjects.Expect, subjects.Missing:
		id.whom = payload.Audience(r.Data)
	}
	return id
}

// compare returns what a record is to the first of its subject.
func (l *Log) compare(ctx context.Context, id identity, taken *found) (Outcome, error) {
	e, err := l.decode(ctx, taken.message)
	if err != nil || e.Kind == "" {
		return Stored, err
	}
	first := e.identity()
	if first.what != id.what {
		// The first may be older than a rule that has masked part of this one.
		if e.Data, _, err = l.withhold(ctx, e.Record); err != nil {
			return "", err
		}
		first = e.identity()
	}
	switch {
	case first.what != id.what && e.Kind == subjects.Return && first.partial:
		return Stored, nil
	case first.what != id.what:
		return Conflict, nil
	case first.whom != id.whom, first.partial && !id.partial, id.master != "" && id.master != first.master:
		return Stored, nil
	}
	return Duplicate, nil
}

// claim writes msg if its subject is empty, and else returns what is there.
// The guard is on the literal subject: on a cluster, a guard with a wildcard
// misses writes in flight.
func (l *Log) claim(ctx context.Context, subject subjects.Subject, msg *nats.Msg) (seq uint64, taken *found, err error) {
	msg.Subject = subject.String()
	l.nameBySubject(msg)
	if seq, err = l.publish(ctx, msg, 0); !streams.Taken(err) {
		return seq, nil, err
	}
	taken, err = l.last(ctx, msg.Subject)
	if taken == nil && err == nil && subject.JID != "" {
		taken, err = l.search(ctx, subject)
	}
	if err == nil && (taken == nil || taken.Stub != nil) {
		taken, err = nil, errUnsettled // the next attempt finds it in the archive
	}
	return taken.unlessItIs(msg, err)
}

// nameBySubject lets a subject stay taken for JetStream's duplicate window, though
// it is purged. That refuses a repeat which has been held up in another process or
// on the wire. The name is keyed, so that no direct publisher can take it first.
func (l *Log) nameBySubject(msg *nats.Msg) {
	if name := l.keyed([]byte(msg.Subject)); name != "" && streams.Shared(l.js) {
		msg.Header.Set(jetstream.MsgIDHeader, name)
	}
}

// keyed returns a digest that only the ledger can make, or "" in a stream without an id.
func (l *Log) keyed(text []byte) string {
	key := l.stream.CachedInfo().Config.Metadata[idKey]
	if key == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(text)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:15])
}

// unlessItIs returns f, or only its sequence if it is msg itself, from an earlier attempt.
func (f *found) unlessItIs(msg *nats.Msg, err error) (uint64, *found, error) {
	if f != nil && nats.Header(f.Header).Get(headerID) == msg.Header.Get(headerID) {
		return f.Seq, nil, err
	}
	return 0, f, err
}

// publish writes msg if the last message on its subject has the given sequence.
// Its error is [streams.Taken], errUnsettled, or one of this package's.
func (l *Log) publish(ctx context.Context, msg *nats.Msg, last uint64) (uint64, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ack, err := streams.Once(limited, l.js, func(ctx context.Context) (*jetstream.PubAck, error) {
		return l.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(last), jetstream.WithRetryAttempts(0))
	})
	switch {
	case err == nil && ack.Duplicate:
		return 0, streams.ErrDuplicate
	case err == nil:
		return ack.Sequence, nil
	case streams.Taken(err):
		return 0, err
	case streams.InFlight(err), streams.Transient(err):
		return 0, fmt.Errorf("%w (%s): %s", errUnsettled, err.Error(), streams.Advice(err))
	}
	return 0, unwritten(ctx, "append", err)
}
