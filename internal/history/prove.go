package history

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"jobledger/internal/budget"
	"jobledger/internal/history/proof"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Proof is that of a job's events, and of any removal of them. It is as large as
// their results, so it holds none, and reads them from the log one by one.
type Proof struct {
	// Size is the length of its file, unless the job is removed before that is written.
	Size int64

	log    *eventlog.Log
	views  *projections.Store
	head   format.TreeHead
	signed string
	jid    string
	format int
}

// Prove goes through a job's proof once, so that what is wrong shows before any of it is sent.
func Prove(ctx context.Context, log *eventlog.Log, views *projections.Store, signer *format.Signer, jid string) (*Proof, error) {
	head, err := CurrentHead(ctx, views)
	if err != nil {
		return nil, err
	}
	p := &Proof{log: log, views: views, head: head, signed: signer.Sign(head), jid: jid, format: proof.PlainFormat}
	return p, p.Write(ctx, (*counter)(&p.Size))
}

type counter int64

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}

// Write writes the proof's file.
func (p *Proof) Write(ctx context.Context, w io.Writer) error {
	hashes := TreeHashes(ctx, p.log, p.views, p.head.Size)
	before, found := append(unclosed(proof.File{Format: p.format, JID: []byte(p.jid), Checkpoint: p.signed}), `,"leaves":[`...), false
	for m, err := range p.messages(ctx) {
		if err == nil {
			_, err = w.Write(before)
		}
		if err == nil {
			err = p.writeLeaf(ctx, w, m, hashes)
		}
		if err != nil {
			return err
		}
		before, found = []byte(","), true
	}
	if !found {
		return fmt.Errorf("job %q: %w", p.jid, ledger.ErrNotFound)
	}
	_, err := io.WriteString(w, "]}\n")
	return err
}

// unclosed returns a JSON object without its last brace.
func unclosed(object any) []byte {
	text, _ := json.Marshal(object) // these always encode
	return text[:len(text)-1]
}

func (p *Proof) writeLeaf(ctx context.Context, w io.Writer, m format.Entry, hashes tlog.HashReader) (err error) {
	switch {
	case m.Lost != "":
		return fmt.Errorf("%w: %s", ledger.ErrDamaged, m.Lost)
	case m.ChangedBy() > p.head.Size:
		return fmt.Errorf("%w: the job is being removed or redacted: try again", ledger.ErrUnavailable)
	case m.Replaces != nil:
		p.format = proof.Format
	}
	l := proof.LeafOf(m)
	if l.Path, err = tlog.ProveRecord(int64(p.head.Size), int64(m.Seq-1), hashes); err != nil {
		return err
	} else if !l.IsIn(p.head) {
		return fmt.Errorf("%w: event %d or one near it is not as the server first saw it; run ledger replay --verify", ledger.ErrDamaged, m.Seq)
	}
	if _, err = w.Write(unclosed(l)); err == nil && m.PointsToObject() {
		err = p.writeObject(ctx, w, m)
	}
	if err == nil {
		_, err = io.WriteString(w, "}")
	}
	return err
}

func (p *Proof) writeObject(ctx context.Context, w io.Writer, m format.Entry) error {
	release, err := budget.Pass(ctx, ledger.MaxData)
	if err != nil {
		return err
	}
	defer release()
	object, err := p.log.Body(ctx, m)
	if err != nil {
		return err
	}
	_, opened := io.WriteString(w, `,"object":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	_, err = encoder.Write(object)
	err = errors.Join(opened, err, encoder.Close())
	_, closed := io.WriteString(w, `"`)
	return errors.Join(err, closed)
}

// messages yields those of the job, and the removals and redactions that those name, in order.
func (p *Proof) messages(ctx context.Context) iter.Seq2[format.Entry, error] {
	return func(yield func(format.Entry, error) bool) {
		if p.head.Size == 0 {
			return // a filter through 0 has no end
		}
		var removals []uint64 // those still to come, in order: each follows its stubs
		note := func(m format.Entry) {
			if i, known := slices.BinarySearch(removals, m.ChangedBy()); !known && m.ChangedBy() > m.Seq {
				removals = slices.Insert(removals, i, m.ChangedBy())
			}
		}
		removalsBefore := func(seq uint64) bool {
			for ; len(removals) > 0 && removals[0] < seq; removals = removals[1:] {
				for m, err := range p.log.Messages(ctx, ledger.Filter{After: removals[0] - 1, Through: removals[0]}) {
					if !yield(m, err) {
						return false
					}
					note(m) // its reason may have been redacted
				}
			}
			return true
		}
		for m, err := range p.log.Messages(ctx, ledger.Filter{JID: p.jid, Through: p.head.Size}) {
			if !removalsBefore(m.Seq) || !yield(m, err) {
				return
			}
			note(m)
		}
		removalsBefore(p.head.Size + 1)
	}
}
