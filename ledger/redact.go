package ledger

import (
	"context"
	"fmt"
	"time"

	"jobledger/internal/redact"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// Redaction says which secrets an append replaces by "[redacted]".
//
// With the zero value, it masks the values under keys such as password, secret,
// token and private_key, in a job's arguments and wherever those are echoed.
// Results are left alone. Salt's own credentials are always removed.
//
// Keys adds globs for more such keys, and Values regular expressions for arguments and results
// alike. Arguments and Results are globs for the functions whose arguments or results are
// masked whole. Check fails with [ErrInvalid] if [Open] would refuse the rules.
type Redaction = redact.Config

// Redaction returns the rules that appends go by.
func (l *Log) Redaction() Redaction { return l.rules.Load().Config }

// SetRedaction replaces those rules, or fails with [ErrInvalid].
func (l *Log) SetRedaction(r Redaction) error {
	rules, err := redact.Compile(r)
	if err == nil {
		l.rules.Store(rules)
	}
	return err
}

// redact returns r without what must never be stored, and the paths of that.
func (l *Log) redact(ctx context.Context, r Record) (_ Record, removed []string, err error) {
	r.Data, removed = r.Payload().WithoutCredentials()
	r = r.Decoded()
	p := r.Payload()
	fun, rules := p.Fun, l.rules.Load()
	if r.Kind == subjects.Return {
		uncached, err := l.uncached(ctx, r)
		if uncached {
			p, removed = result.Decode(r.Kind, p.WithoutValue()), append(removed, result.ValueKey)
		}
		if err == nil && fun == nil && rules.ByFunction() {
			fun, err = l.publishedFun(ctx, r.JID)
			// A mask is for ever, and the load may yet be restored.
			if facts, _ := p.Cached(); err == nil && fun == nil && facts.BadLoad {
				err = fmt.Errorf("%w: without the job's load, nobody can tell which redaction rules cover its result", ErrInvalid)
			}
		}
		if err != nil {
			return r, nil, err
		}
	}
	data, masked := rules.Apply(fun, p)
	r.Data = data
	return r.Decoded(), append(removed, masked...), nil
}

// publishedFun returns the function of a job's first publish, or nil.
func (l *Log) publishedFun(ctx context.Context, jid string) (Value, error) {
	m, err := l.storage.Find(ctx, subjects.Subject{Kind: subjects.Publish, JID: jid}, time.Now())
	if m == nil {
		return nil, err
	}
	e, err := l.storage.Decode(ctx, *m)
	return e.Payload().Fun, err
}

// A burst of returns shares one barrier for stateAge, and one look for its job's nocache
// marker for as long again. A marker is not acknowledged before markerLag has passed, so
// it still holds for every append that begins after that.
const (
	stateAge  = 25 * time.Millisecond
	markerLag = 2 * stateAge
)

// uncached reports whether a return, or its job, is marked nocache.
func (l *Log) uncached(ctx context.Context, r Record) (bool, error) {
	if r.Payload().NoCache {
		return true, nil
	} else if asked, ok := l.unmarked.Get(r.JID); ok && time.Since(asked) < stateAge {
		return false, nil
	}
	asked := time.Now()
	marker, err := l.storage.Find(ctx, subjects.Subject{Kind: subjects.NoCache, JID: r.JID}, asked.Add(-stateAge))
	if marker == nil && err == nil {
		l.unmarked.Add(r.JID, asked)
	}
	return marker != nil, err
}
