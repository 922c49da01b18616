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
type Redaction struct {
	// Keys are globs for more such keys. Case does not count.
	Keys []string
	// Values are regular expressions, for arguments and results alike. What is
	// masked is the first group if there is one, and else the whole match.
	Values []string
	// Arguments and Results are globs for the functions whose arguments or
	// results are masked whole.
	Arguments, Results []string
}

// Check fails with [ErrInvalid] if [Open] would refuse the rules.
func (r Redaction) Check() error {
	_, err := r.compile()
	return err
}

// A ruleSet is a [Redaction] that is ready to apply.
type ruleSet struct {
	*redact.Rules
	source Redaction
}

func (r Redaction) compile() (*ruleSet, error) {
	rules, err := redact.Compile(r.Keys, r.Values, r.Arguments, r.Results)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return &ruleSet{rules, r}, nil
}

// Redaction returns the rules that appends go by.
func (l *Log) Redaction() Redaction { return l.rules.Load().source }

// SetRedaction replaces those rules, or fails as [Redaction.Check] does.
func (l *Log) SetRedaction(r Redaction) error {
	rules, err := r.compile()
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
