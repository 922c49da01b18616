package ledger

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"jobledger/internal/redact"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// Redaction says which secrets an append replaces by "[redacted]".
//
// With the zero value, it masks what docs/reference/secrets.md lists, in arguments and results: the values
// under keys such as password and token, secrets that are known by their shape, and those that
// Salt's functions take or return. Salt's own credentials are always removed.
//
// Keys adds globs for more such keys, and Values regular expressions for arguments and results
// alike. Arguments and Results are globs for the functions whose arguments or results are
// masked whole. Keep has globs for the keys, values and functions that the default rules
// should leave alone. Check fails with [ErrInvalid] if [Open] would refuse the rules.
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
	if r.Kind == subjects.Return {
		if uncached, err := l.uncached(ctx, r); err != nil {
			return r, nil, err
		} else if uncached {
			r.Data, removed = r.Payload().WithoutValue(), []string{result.ValueKey}
		}
	}
	r, masked, err := l.mask(ctx, r)
	return r, append(masked, removed...), err
}

// Mask returns a record as the rules in force would have it stored. That differs from an
// event in the log if a NATS client published it by itself, or the rules have grown since.
func (l *Log) Mask(ctx context.Context, r Record) (Record, error) {
	r, _, err := l.mask(ctx, r.Decoded())
	return r, err
}

// mask returns r without Salt's credentials and its secrets, and the paths of those.
func (l *Log) mask(ctx context.Context, r Record) (_ Record, paths []string, _ error) {
	r.Data, paths = r.Payload().WithoutCredentials()
	r = r.Decoded()
	job, err := l.jobOf(ctx, r)
	if err != nil {
		return r, nil, err
	}
	data, masked := l.rules.Load().Apply(job, r.Payload())
	r.Data = data
	return r.Decoded(), append(paths, masked...), nil
}

// jobOf returns the payload that names a record's function: its own, or else that of its job's first publish.
func (l *Log) jobOf(ctx context.Context, r Record) (*result.Payload, error) {
	p := r.Payload()
	if r.Kind != subjects.Return || p.Fun != nil || p.Value == nil {
		return p, nil
	} else if call, ok := l.calls.Get(r.JID); ok {
		return call, nil
	}
	m, err := l.storage.Find(ctx, subjects.Subject{Kind: subjects.Publish, JID: r.JID}, time.Now())
	if m == nil {
		// A mask is for ever, and the load may yet be restored.
		if facts, _ := p.Cached(); err == nil && facts.BadLoad && l.rules.Load().ByFunction() {
			err = fmt.Errorf("%w: without the job's load, nobody can tell which redaction rules cover its result", ErrInvalid)
		}
		return p, err
	}
	e, err := l.storage.Decode(ctx, *m)
	if err == nil && len(e.Data) < maxRememberedCall {
		l.calls.Add(r.JID, e.Payload())
	}
	return e.Payload(), err
}

const maxRememberedCall = 256 << 10

// ForSalt returns the value of a return as a master may keep it for Salt's own programs: masked by
// the configured rules, and not by the default ones. It is nil if that is no more than the log keeps.
func (l *Log) ForSalt(ctx context.Context, r Record, stored Receipt) (Value, error) {
	if !stored.Masked || stored.Outcome == Removed || stored.Outcome == Conflict {
		return nil, nil
	}
	r.Data, _ = r.Payload().WithoutCredentials()
	r = r.Decoded()
	job, err := l.jobOf(ctx, r)
	if err != nil {
		return nil, err
	}
	rules := l.rules.Load()
	kept, _ := rules.Apply(job, r.Payload())
	value := result.Decode(r.Kind, rules.ApplyForSalt(job, r.Payload())).Value
	if bytes.Equal(value, result.Decode(r.Kind, kept).Value) {
		return nil, nil
	}
	return value, nil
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
