package projections

import (
	"fmt"

	"jobledger/ledger"
	"jobledger/subjects"
)

// Masking is what the log says of the secrets in it.
type Masking struct {
	// Rules is the oldest version of the default rules by which any job's event is masked,
	// and Through the last such event, or 0 if there is none.
	Rules   int
	Through uint64
	// Unfinished is the latest event of a redaction that has not ended, or 0.
	Unfinished uint64
}

var errRedacted = fmt.Errorf("%w: a redaction has changed earlier events", errStale)

// noteMasking fails at the end of a redaction, unless the fold began after it: rows may hold
// the secrets, and only new files are sure not to.
func (at *checkpoint) noteMasking(e ledger.Event) error {
	m := &at.Masking
	if e.Kind.OfJob() && !e.Direct && (m.Through == 0 || e.Rules <= m.Rules) {
		m.Rules, m.Through = e.Rules, e.Seq
	}
	if e.Kind != subjects.Redact {
		return nil
	}
	switch r := e.Payload().Redaction(); {
	case !r.Done:
		m.Unfinished = e.Seq
	case (m.Unfinished != 0 || r.Events > 0) && e.Seq > at.Began:
		return errRedacted
	default:
		m.Unfinished = 0
		at.Removals++
		if r.Through >= m.Through {
			m.Rules = max(m.Rules, r.Rules)
		}
	}
	return nil
}
