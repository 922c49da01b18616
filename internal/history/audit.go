// Package history answers for the log as a whole. It keeps the log's Merkle tree, proves jobs
// against that, audits a ledger or a backup, and backs up, restores and repairs.
package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
	"jobledger/projections"
)

// The kinds of finding.
const (
	kindLost       = "lost"       // events or bodies are gone
	kindSegment    = "segment"    // a segment is missing or altered
	kindRemoval    = "removal"    // a stub that no erasure or expiry explains, or a body that no redaction does
	kindCheckpoint = "checkpoint" // the log does not extend a checkpoint
	kindDiverged   = "diverged"   // the log differs from what the server folded
	kindView       = "view"       // a view differs from a fresh fold

	maxFindings = 100
)

type audit struct {
	log    *eventlog.Log
	report api.Report
	// removals caches the jobs that each removal names.
	removals   *lru.Cache[uint64, map[string]bool]
	redactions *lru.Cache[uint64, result.Redaction]
}

// Verify checks that the log is dense and whole, that it extends each head, and
// that the views, if there are any, are what folding it gives. Damage is in the
// report; an error means that the audit could not be made.
func Verify(ctx context.Context, log *eventlog.Log, views *projections.Store, heads []format.TreeHead) (api.Report, error) {
	a := &audit{log: log, report: api.Report{Extends: []uint64{}, Damage: []api.Finding{}}}
	a.removals, _ = lru.New[uint64, map[string]bool](256) // only a size below one fails
	a.redactions, _ = lru.New[uint64, result.Redaction](64)
	broken, err := log.CheckArchive(ctx)
	for _, damage := range broken {
		a.find(api.Finding{Kind: kindSegment, Message: damage.Error()})
	}
	if err == nil {
		err = a.readLog(ctx, heads)
	}
	if err == nil && views != nil {
		err = a.checkViews(ctx, views)
	}
	a.report.OK = len(a.report.Damage) == 0
	return a.report, err
}

func (a *audit) find(f api.Finding) {
	if len(a.report.Damage) < maxFindings {
		a.report.Damage = append(a.report.Damage, f)
	}
}

func span(first, last uint64) string {
	if first == last {
		return fmt.Sprint("event ", first)
	}
	return fmt.Sprintf("events %d to %d", first, last)
}

// findAt joins what is wrong with neighbouring events into one finding.
func (a *audit) findAt(kind string, seq uint64, why string) {
	if n := len(a.report.Damage); n > 0 {
		if f := &a.report.Damage[n-1]; f.Kind == kind && f.Last == seq-1 && f.Message == span(f.First, f.Last)+": "+why {
			f.Last, f.Message = seq, span(f.First, seq)+": "+why
			return
		}
	}
	a.find(api.Finding{Kind: kind, First: seq, Last: seq, Message: span(seq, seq) + ": " + why})
}

func (a *audit) readLog(ctx context.Context, heads []format.TreeHead) error {
	var tree format.TreeEdge
	// had gets the head that the tree had at the size of each checkpoint.
	had := map[uint64]format.TreeHead{0: tree.Head()}
	for e, err := range a.log.Read(ctx, ledger.Filter{}) {
		if err == nil {
			err = a.checkEvent(ctx, e)
		}
		if err != nil {
			return err
		}
		tree.Add(e.Hash)
		if slices.ContainsFunc(heads, func(head format.TreeHead) bool { return head.Size == e.Seq }) {
			had[e.Seq] = tree.Head()
		}
	}
	now := tree.Head()
	a.report.Events, a.report.Root = now.Size, now.Root.String()

	for _, head := range heads {
		switch {
		case had[head.Size] == head:
			a.report.Extends = append(a.report.Extends, head.Size)
		case head.Size > now.Size:
			a.find(api.Finding{Kind: kindCheckpoint, First: now.Size + 1, Last: head.Size, Message: fmt.Sprintf(
				"%s: a checkpoint covers %d events, and the log ends at %d", span(now.Size+1, head.Size), head.Size, now.Size)})
		default:
			a.find(api.Finding{Kind: kindCheckpoint, Message: fmt.Sprintf(
				"the log does not extend the checkpoint of size %d: one or more of its first %[1]d events are not those that were signed", head.Size)})
		}
	}
	slices.Sort(a.report.Extends)
	return nil
}

func (a *audit) checkEvent(ctx context.Context, e ledger.Event) error {
	if e.RedactedBy != 0 {
		if err := a.checkReplacement(ctx, e); err != nil {
			return err
		}
	}
	switch {
	case e.Lost:
		a.findAt(kindLost, e.Seq, e.Unreadable)
	case e.Unreadable != "":
		a.report.SetAside++
	case e.RemovedBy != 0:
		a.report.Removed++
		named, err := a.removedBy(ctx, e.RemovedBy)
		if err != nil {
			return err
		} else if !named[format.JIDOf([]byte(e.Subject))] {
			a.findAt(kindRemoval, e.Seq, fmt.Sprintf("its body is gone, and event %d is no erasure or expiry of its job", e.RemovedBy))
		}
	}
	return nil
}

// checkReplacement is needed since the tree has only the hash of what was replaced.
func (a *audit) checkReplacement(ctx context.Context, e ledger.Event) error {
	r, ok := a.redactions.Get(e.RedactedBy)
	if !ok {
		by, err := a.log.Event(ctx, e.RedactedBy)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return err
		}
		r = by.Payload().Redaction()
		a.redactions.Add(e.RedactedBy, r)
	}
	a.report.Redacted++
	if e.RedactedBy <= e.Seq || !r.Lists(e.Seq, e.Replacement) {
		a.findAt(kindRemoval, e.Seq, fmt.Sprintf("its body was replaced, and event %d is no redaction that vouches for the new one", e.RedactedBy))
	}
	return nil
}

func (a *audit) removedBy(ctx context.Context, seq uint64) (map[string]bool, error) {
	named, ok := a.removals.Get(seq)
	if ok {
		return named, nil
	}
	e, err := a.log.Event(ctx, seq)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return nil, err
	}
	named = map[string]bool{}
	for _, jid := range e.Payload().Removal().JIDs {
		named[jid] = true
	}
	a.removals.Add(seq, named)
	return named, nil
}
