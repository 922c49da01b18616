package ledger

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pack"
	"jobledger/internal/pause"
	"jobledger/internal/payload"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

// An Outcome says what became of an appended record.
type Outcome string

// The outcomes of an append. After each of them the record is in the log.
const (
	// Stored: the record is new.
	Stored Outcome = "stored"
	// Duplicate: the log had an equal record, and nothing was added.
	Duplicate Outcome = "duplicate"
	// Conflict: the record is new, and contradicts an earlier one, which stands.
	Conflict Outcome = "conflict"
)

// A Receipt says where in the log a record is.
type Receipt struct {
	Seq     uint64
	Outcome Outcome
}

// A message leaves this much of the size limit to its headers.
const (
	maxMessage = 1 << 20
	headerRoom = 8 << 10
)

// Append stores r, without Salt's credentials, and without its result if the
// job is marked nocache. A publish that has the shape of a return is stored as
// that return, so it never replaces the real publish.
//
// It fails with [ErrInvalid], [ErrLimit] or [ErrUnavailable].
func (l *Log) Append(ctx context.Context, r Record) (Receipt, error) {
	r, redacted, err := l.prepare(ctx, r)
	if err != nil {
		return Receipt{}, err
	}
	msg, err := encode(r, redacted)
	if err != nil {
		return Receipt{}, err
	}
	if len(msg.Data) <= min(maxMessage, int(l.js.Conn().MaxPayload()))-headerRoom {
		return l.place(ctx, r, msg)
	}

	p, err := l.bodies.put(ctx, r.home().String(), msg.Data)
	if err != nil {
		return Receipt{}, err
	}
	msg.Header.Set(headerBody, "object")
	if msg.Data, err = ValueOf(p); err != nil {
		return Receipt{}, err
	}
	// After an error the event may exist, so its body has to stay.
	receipt, err := l.place(ctx, r, msg)
	if receipt.Outcome == Duplicate {
		l.bodies.remove(ctx, p)
	}
	return receipt, err
}

// prepare returns r as it will be stored, and the paths that were removed.
func (l *Log) prepare(ctx context.Context, r Record) (Record, []string, error) {
	r.Origin = cmp.Or(r.Origin, l.origin)
	if r.Occurred.IsZero() {
		r.Occurred = time.Now()
	}
	if len(r.Data) == 0 && r.Kind == subjects.NoCache {
		r.Data = pack.Only(nil)
	}
	if id := pack.Text(r.Data.Get("id")); r.Kind == subjects.Publish && id != "" && payload.IsReturn(r.Data) {
		r.Kind, r.Minion = subjects.Return, id
	}
	if err := r.check(); err != nil {
		return r, nil, err
	}
	var redacted []string
	if r.Data, redacted = payload.StripCredentials(r.Data); r.Kind != subjects.Return {
		return r, redacted, nil
	}
	marker, err := l.last(ctx, subjects.Subject{Kind: subjects.NoCache, JID: r.JID}.String())
	if marker != nil {
		r.Data, redacted = pack.Set(r.Data, "return", nil), append(redacted, "return")
	}
	return r, redacted, err
}

// home is the subject of the first record of r's kind, job and minion.
func (r Record) home() subjects.Subject {
	return subjects.Subject{Kind: r.Kind, JID: r.JID, Minion: r.Minion}
}

// place gives msg its subject. The first record takes the home subject. A
// later one that differs takes a variant, named by its content, so a repeat of
// either meets a taken subject. The first message keys that name: it is salted,
// and the name tells nothing once the first is erased.
func (l *Log) place(ctx context.Context, r Record, msg *nats.Msg) (Receipt, error) {
	subject := r.home()
	seq, taken, err := l.claim(ctx, subject, msg)
	if err != nil || taken == nil {
		return Receipt{Seq: seq, Outcome: Stored}, err
	}
	first, err := l.decode(ctx, taken)
	if err != nil {
		return Receipt{}, err
	}
	what, whom := r.identity()
	outcome := Stored
	if first.Unreadable == "" {
		switch firstWhat, firstWhom := first.identity(); {
		case what != firstWhat:
			outcome = Conflict
		case whom == firstWhom:
			return Receipt{Seq: first.Seq, Outcome: Duplicate}, nil
		}
	}

	mac := hmac.New(sha256.New, taken.Data)
	mac.Write(what[:])
	mac.Write(whom[:])
	subject.Variant = hex.EncodeToString(mac.Sum(nil)[:16])
	if seq, taken, err = l.claim(ctx, subject, msg); taken != nil {
		return Receipt{Seq: taken.Sequence, Outcome: Duplicate}, nil
	}
	return Receipt{Seq: seq, Outcome: outcome}, err
}

// identity returns what r says and whom it addresses. Two records are equal if
// both agree, and in conflict if the first differs.
func (r Record) identity() (what, whom payload.Digest) {
	switch r.Kind {
	case subjects.Publish:
		return payload.Call(r.Data), payload.Audience(r.Data)
	case subjects.Return:
		return payload.Result(r.Data), whom
	case subjects.Expect, subjects.Missing:
		return what, payload.Audience(r.Data)
	}
	return what, whom
}

// claim writes msg if its subject is empty, and else returns what is there.
// The guard is on the literal subject: on a cluster, a guard with a wildcard
// misses writes in flight. A write that timed out is not repeated here, so a
// taken subject never holds msg itself.
func (l *Log) claim(ctx context.Context, subject subjects.Subject, msg *nats.Msg) (seq uint64, taken *jetstream.RawStreamMsg, err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	msg.Subject = subject.String()
	for {
		ack, err := l.js.PublishMsg(limited, msg, jetstream.WithExpectLastSequencePerSubject(0))
		switch {
		case err == nil:
			return ack.Sequence, nil, nil
		case streams.Taken(err):
			if taken, err := l.last(ctx, msg.Subject); taken != nil || err != nil {
				return 0, taken, err
			}
		case !streams.InFlight(err):
			return 0, nil, unavailable(ctx, "append", err)
		}
		if !pause.For(limited, time.Millisecond) {
			return 0, nil, unavailable(ctx, "append", err)
		}
	}
}

// last returns the last message that matches filter, or nil if there is none.
func (l *Log) last(ctx context.Context, filter string) (*jetstream.RawStreamMsg, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := l.stream.GetLastMsgForSubject(limited, filter)
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, unavailable(ctx, "look up a subject", err)
	}
	return m, nil
}
