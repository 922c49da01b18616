package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"jobledger/internal/budget"
	"jobledger/ledger"
)

// fewReturns is how many cost less one by one than a pass over a large job does.
const fewReturns = 32

// Visit reads the Args, and hands each minion that is wanted to visit, with its returns and in no
// particular order. It holds the returns of one minion at a time.
//
// If thorough, it reads all of the job's events, and so finds any that is lost. It fails with
// [ErrNotInLog] at a loss that the job's Damage does not tell of.
func (v *Verdicts) Visit(ctx context.Context, log *ledger.Log, thorough bool, wanted Filter, visit func(id string, m Minion) error) error {
	// Unread has the id of each wanted minion that has one return, and "" for the other events.
	unread := map[uint64]string{}
	var single, others []string
	for id, m := range v.Minions {
		for _, a := range m.refs() {
			unread[a.Seq] = ""
		}
		switch {
		case !wanted(id, m.Verdict):
		case len(m.refs()) == 1:
			unread[m.refs()[0].Seq], single = id, append(single, id)
		default:
			others = append(others, id)
		}
	}
	if !thorough && len(single) <= fewReturns {
		others = append(others, single...)
	} else if err := v.pass(ctx, log, unread, visit); err != nil {
		return err
	}
	for _, id := range others {
		if err := v.fetch(ctx, log, id, visit); err != nil {
			return err
		}
	}
	if v.start == 0 {
		return nil
	}
	_, err := v.event(ctx, log, v.start)
	return err
}

// refs are the returns that the log should have.
func (m Minion) refs() []answer {
	if m.Lost {
		return nil
	}
	return m.part.Returns
}

// Likeness is equal for minions with equal results, or with state runs in which the same states
// changed or failed for the same reasons. It is empty until there is a return.
func (m Minion) Likeness() string {
	if len(m.refs()) == 0 {
		return ""
	}
	return fmt.Sprintf("%.12x", cmp.Or(m.part.Shape, m.part.Returns[0].Digest))
}

// pass reads the job in the order of the log.
func (v *Verdicts) pass(ctx context.Context, log *ledger.Log, unread map[uint64]string, visit func(string, Minion) error) error {
	for e, err := range eventsOf(ctx, log, v.JID, max(v.Seq, 1)) {
		switch {
		case err != nil:
			return err
		case e.RemovedBy != 0, e.Lost && v.Damage == nil:
			return ErrNotInLog
		case e.Kind == "":
			continue
		}
		v.noteStart(e)
		id := unread[e.Seq]
		delete(unread, e.Seq)
		if id == "" {
			continue
		}
		e.Record = e.Decoded()
		m := v.Minions[id]
		m.Event, m.Conflicts = nil, nil
		m.add(&e)
		if err := visit(id, m); err != nil {
			return err
		}
	}
	if len(unread) > 0 {
		return ErrNotInLog
	}
	return nil
}

// fetch reads one minion's returns by their sequences.
func (v *Verdicts) fetch(ctx context.Context, log *ledger.Log, id string, visit func(string, Minion) error) error {
	defer budget.Settle(ctx)
	m := v.Minions[id]
	m.Event, m.Conflicts = nil, nil
	for _, a := range m.refs() {
		if err := budget.Keep(ctx, a.Size); err != nil {
			return err
		}
		e, err := v.event(ctx, log, a.Seq)
		if err != nil {
			return err
		}
		m.add(&e)
	}
	return visit(id, m)
}

func (v *Verdicts) event(ctx context.Context, log *ledger.Log, seq uint64) (ledger.Event, error) {
	e, err := log.Event(ctx, seq)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && (e.Kind == "" || e.JID != v.JID) {
		return e, ErrNotInLog
	}
	e.Record = e.Decoded()
	v.noteStart(e)
	return e, err
}

func (v *Verdicts) noteStart(e ledger.Event) {
	if e.Seq == v.start {
		v.Args, v.start = bytes.Clone(e.Payload().Args), 0
	}
}
