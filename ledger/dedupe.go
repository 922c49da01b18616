package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/subjects"
)

// dedupe claims a record's subject. The first record takes the plain subject. A
// later one that adds something takes a variant, named by its content, so a
// repeat of either meets a taken subject. The first message keys that name: it
// is salted, and the name tells nothing once the first is erased.
func (l *Log) dedupe(ctx context.Context, r Record, claim eventlog.Claim) (Receipt, error) {
	subject := r.FirstSubject()
	if r.Kind == subjects.Return && result.Trimmed(r.Data) {
		whole, err := l.storage.Find(ctx, subject, time.Now())
		if err != nil {
			return Receipt{}, err
		} else if whole != nil {
			return Receipt{Seq: whole.Seq, Outcome: Duplicate}, nil
		}
		subject.Trimmed = true
	}
	seq, first, err := claim(subject)
	if err != nil || first == nil {
		return Receipt{Seq: seq, Outcome: Stored}, err
	}

	id := identityOf(r)
	outcome, err := l.compare(ctx, id, *first)
	if err != nil {
		return Receipt{}, err
	} else if outcome == Duplicate {
		return Receipt{Seq: first.Seq, Outcome: Duplicate}, nil
	}

	mac := hmac.New(sha256.New, first.Data)
	_, _ = fmt.Fprintf(mac, "%x %x %t %s", id.what, id.whom, id.partial, id.master)
	subject.Variant = hex.EncodeToString(mac.Sum(nil)[:16])
	seq, equal, err := claim(subject)
	if equal != nil {
		return Receipt{Seq: equal.Seq, Outcome: Duplicate}, nil
	}
	return Receipt{Seq: seq, Outcome: outcome}, err
}

// An identity is all that tells two records of one subject apart.
type identity struct {
	what, whom result.Digest // what it says, and whom it addresses
	// partial is true of a copy from Salt's bus that lacks something.
	partial bool
	// master is set on a publish: a job is recorded as seen by each of its masters.
	master string
}

func identityOf(r Record) (id identity) {
	switch p := r.Payload(); r.Kind {
	case subjects.Publish:
		return identity{p.CallDigest(), p.AudienceDigest(), p.Announced, r.Master}
	case subjects.Return:
		id.what, id.partial = p.ReturnDigest(), result.Trimmed(r.Data)
	case subjects.Expect, subjects.Missing:
		id.whom = p.AudienceDigest()
	}
	return id
}

// compare returns what a record is to the first of its subject.
func (l *Log) compare(ctx context.Context, id identity, taken format.Entry) (Outcome, error) {
	e, err := l.storage.Decode(ctx, taken)
	if err != nil || e.Kind == "" {
		return Stored, err
	}
	first := identityOf(e.Record)
	if first.what != id.what {
		// The first may be older than a rule that has masked part of this one.
		masked, _, err := l.redact(ctx, e.Record)
		if err != nil {
			return "", err
		}
		first = identityOf(masked)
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
