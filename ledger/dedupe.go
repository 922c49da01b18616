package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/redact"
	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/subjects"
)

// dedupe claims a record's subject. The first record takes the plain subject. A
// later one that adds something takes a variant, named by its content, so a
// repeat of either meets a taken subject. The first message keys that name: it
// is salted, and the name tells nothing once the first is erased.
func (l *Log) dedupe(ctx context.Context, d *draft, claim eventlog.Claim) (Receipt, error) {
	r := d.Record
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

	e, err := l.storage.Decode(ctx, *first)
	if err != nil {
		return Receipt{}, err
	}
	id, outcome := d.compare(e)
	if outcome == Duplicate {
		return Receipt{Seq: first.Seq, Outcome: Duplicate}, nil
	} else if outcome == Conflict || outcome == Stored && e.RedactedBy != 0 {
		// A variant's name depends on the rules of its day, and on a first message that may have been replaced.
		for other, err := range l.Read(ctx, Filter{JID: r.JID, Minion: r.Minion}) {
			if err != nil {
				return Receipt{}, err
			} else if _, is := d.compare(other); other.Kind == r.Kind && is == Duplicate {
				return Receipt{Seq: other.Seq, Outcome: Duplicate}, nil
			}
		}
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

// compare returns the identity of a draft, and what it is to an earlier event of its subject.
func (d *draft) compare(e Event) (identity, Outcome) {
	id, earlier := identityOf(d.Record), identityOf(e.Record)
	// The two may have been masked by different rules.
	if says := e.Payload().Says(); earlier.what != id.what &&
		(slices.EqualFunc(says, d.given.Says(), redact.Covers) || slices.EqualFunc(d.Payload().Says(), says, redact.Covers)) {
		id.what = earlier.what
	}
	switch {
	case e.Kind == "", earlier.what != id.what && e.Kind == subjects.Return && earlier.partial:
		return id, Stored
	case earlier.what != id.what:
		return id, Conflict
	case earlier.whom != id.whom, earlier.partial && !id.partial, id.master != "" && id.master != earlier.master:
		return id, Stored
	}
	return id, Duplicate
}
