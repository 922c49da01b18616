package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/subjects"
)

// A Record is what a writer has to say about a job.
type Record struct {
	Kind subjects.Kind
	// JID and Minion alone say whose record this is, whatever Data claims.
	// Minion is set on a return only.
	JID, Minion string
	// Occurred is when it happened by the writer's clock; by default, now.
	Occurred time.Time
	// Origin names the writer; by default, [Options.Origin].
	Origin string
	// Master is the id of the Salt master that the record came through, if any.
	Master string
	// Data is a map with Salt's field names, and is kept whole.
	//
	//	Publish  fun, arg, tgt, tgt_type, user, minions
	//	Return   return, retcode, success, fun, fun_args, out
	//	Expect   minions, syndic
	//	Missing  minions, reason
	Data Value
}

// An Event is a record in its place in the log.
type Event struct {
	Record
	Seq      uint64
	ID       string // a ULID
	Subject  string
	Recorded time.Time // by JetStream's clock
	// Token is the id of the token that it was written with, if any.
	Token string
	// Redacted lists the paths in Data that were removed or masked before it was stored.
	Redacted []string
	// Direct marks plain JSON that a NATS client published by itself. Nothing
	// was removed from it.
	Direct bool
	// Unreadable says why the stored message cannot be understood, if so. Such
	// an event has no Kind and no Data, and views set it aside.
	Unreadable string
	// Lost is true of an unreadable event whose message or body is gone, and no
	// removal explains that: the log is damaged.
	Lost bool
	// RemovedBy, if not 0, is the sequence of the event that erased or expired
	// this one's job. Such an event has no Kind and no Data either.
	RemovedBy uint64
	// Hash is its leaf hash in the log's Merkle tree, which a removal leaves as it was.
	Hash [32]byte
}

// check applies the rules that hold for every record, written or read.
func (r Record) check() error {
	switch r.Kind {
	case subjects.Erase, subjects.Expire:
		return cmp.Or(checkData(r.Data), checkRemoval(r.Data))
	case subjects.Topology, subjects.Token:
		return checkData(r.Data)
	case subjects.Gap:
		return checkGap(r)
	case subjects.Return:
		if err := checkID("minion id", r.Minion); err != nil {
			return err
		}
	case subjects.Publish, subjects.Expect, subjects.Missing, subjects.NoCache:
		if r.Minion != "" {
			return fmt.Errorf("%w: only a return has a minion; list expected ones in data.minions", ErrInvalid)
		}
	default:
		return fmt.Errorf("%w: kind %.40q is none of publish, return, expect, missing and nocache", ErrInvalid, r.Kind)
	}
	if year := r.Occurred.UTC().Year(); year < 1 || year > 9999 {
		return fmt.Errorf("%w: it occurred in the year %d", ErrInvalid, year)
	}
	if err := checkID("JID", r.JID); err != nil {
		return err
	}
	if err := cmp.Or(checkLength("origin", r.Origin), checkLength("master id", r.Master)); err != nil {
		return err
	}
	if err := checkData(r.Data); err != nil || r.Kind == subjects.Return {
		return err
	}
	if r.Kind == subjects.Publish && payload.IsReturn(r.Data) {
		return fmt.Errorf("%w: a publish has the key \"return\"; record it as a minion's return", ErrInvalid)
	}
	return checkMinionLists(r.Data)
}

func checkID(what, id string) error {
	if id == "" {
		return fmt.Errorf("%w: the %s is empty", ErrInvalid, what)
	}
	return checkLength(what, id)
}

func checkLength(what, s string) error {
	if len(s) > subjects.MaxID {
		return fmt.Errorf("%w: the %s has %d bytes and the limit is %d", ErrLimit, what, len(s), subjects.MaxID)
	}
	return nil
}

func checkData(data Value) error {
	if len(data) > MaxData {
		return fmt.Errorf("%w: the data has %d bytes and the limit is %d MiB", ErrLimit, len(data), MaxData>>20)
	}
	switch err := pack.Check(data, MaxDepth+1); {
	case errors.Is(err, pack.ErrTooDeep):
		return fmt.Errorf("%w: the data is nested deeper than the limit of %d levels", ErrLimit, MaxDepth)
	case err != nil && len(data) > 0:
		return fmt.Errorf("%w: the data is malformed: %w", ErrInvalid, err)
	case pack.KindOf(data) != pack.Map:
		return fmt.Errorf("%w: the data must be a map", ErrInvalid)
	}
	return nil
}

func checkMinionLists(data Value) error {
	notAList := fmt.Errorf("%w: minions must be a list of strings", ErrInvalid)
	for _, list := range payload.MinionLists(data) {
		if kind := pack.KindOf(list); kind != pack.Absent && kind != pack.Null && kind != pack.Array {
			return notAList
		}
		for id := range pack.Items(list) {
			if !pack.IsText(id) {
				return notAList
			}
			if err := checkID("minion id", pack.Text(id)); err != nil {
				return err
			}
		}
	}
	return nil
}
