package event

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/errs"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// Check applies the rules that hold for every record, written or read.
func (r Record) Check() error {
	switch r.Kind {
	case subjects.Erase, subjects.Expire:
		return cmp.Or(CheckData(r.Data), checkRemoval(r.Payload().Removal()))
	case subjects.Topology, subjects.Token, subjects.Redact:
		return CheckData(r.Data)
	case subjects.Retire:
		return cmp.Or(CheckData(r.Data), checkIDs("minion id", r.Payload().Minions()))
	case subjects.Gap:
		return checkGap(r)
	case subjects.Return:
		if err := CheckID("minion id", r.Minion); err != nil {
			return err
		}
	case subjects.Publish, subjects.Expect, subjects.Missing, subjects.NoCache:
		if r.Minion != "" {
			return fmt.Errorf("%w: only a return has a minion; list expected ones in data.minions", errs.ErrInvalid)
		}
	default:
		return fmt.Errorf("%w: kind %.40q is none of publish, return, expect, missing and nocache", errs.ErrInvalid, r.Kind)
	}
	if year := r.Occurred.UTC().Year(); year < 1 || year > 9999 {
		return fmt.Errorf("%w: it occurred in the year %d", errs.ErrInvalid, year)
	}
	if err := CheckID("JID", r.JID); err != nil {
		return err
	}
	if err := cmp.Or(CheckLength("origin", r.Origin), CheckLength("master id", r.Master)); err != nil {
		return err
	}
	if err := CheckData(r.Data); err != nil || r.Kind == subjects.Return {
		return err
	}
	p := r.Payload()
	minions, ok := p.ListedMinions()
	switch {
	case r.Kind == subjects.Publish && p.Value != nil:
		return fmt.Errorf("%w: a publish has the key \"return\"; record it as a minion's return", errs.ErrInvalid)
	case !ok:
		return fmt.Errorf("%w: minions must be a list of strings", errs.ErrInvalid)
	}
	return checkIDs("minion id", minions)
}

func checkIDs(what string, ids []string) error {
	for _, id := range ids {
		if err := CheckID(what, id); err != nil {
			return err
		}
	}
	return nil
}

// CheckID fails if a JID or another id is empty or too long.
func CheckID(what, id string) error {
	if id == "" {
		return fmt.Errorf("%w: the %s is empty", errs.ErrInvalid, what)
	}
	return CheckLength(what, id)
}

// CheckLength is [CheckID] for an id that may be empty.
func CheckLength(what, s string) error {
	if len(s) > subjects.MaxID {
		return fmt.Errorf("%w: the %s has %d bytes and the limit is %d", errs.ErrLimit, what, len(s), subjects.MaxID)
	}
	return nil
}

// CheckData fails unless data is a map within the limits.
func CheckData(data msgpack.Value) error {
	if len(data) > MaxData {
		return fmt.Errorf("%w: the data has %d bytes and the limit is %d MiB", errs.ErrLimit, len(data), MaxData>>20)
	}
	switch err := msgpack.Check(data, MaxDepth+1); {
	case errors.Is(err, msgpack.ErrTooDeep):
		return fmt.Errorf("%w: the data is nested deeper than the limit of %d levels", errs.ErrLimit, MaxDepth)
	case err != nil && len(data) > 0:
		return fmt.Errorf("%w: the data is malformed: %w", errs.ErrInvalid, err)
	case msgpack.KindOf(data) != msgpack.Map:
		return fmt.Errorf("%w: the data must be a map", errs.ErrInvalid)
	}
	return nil
}

func checkGap(r Record) error {
	if err := CheckData(r.Data); err != nil {
		return err
	}
	gap, ok := r.Payload().Gap()
	switch {
	case !ok || gap.Until.Before(gap.From):
		return fmt.Errorf("%w: a gap needs a count above 0, the times from and until in that order, and as jids a list of strings or nothing", errs.ErrInvalid)
	case !slices.Contains(result.GapCauses, gap.Cause):
		return fmt.Errorf("%w: the cause of a gap must be one of %v", errs.ErrInvalid, result.GapCauses)
	case (r.Master == "") == (gap.Minion == ""):
		return fmt.Errorf("%w: a gap names either the master or the minion that lost the records", errs.ErrInvalid)
	case len(gap.JIDs) > result.MaxGapJobs:
		return fmt.Errorf("%w: a gap lists more JIDs than the limit of %d", errs.ErrLimit, result.MaxGapJobs)
	}
	return cmp.Or(checkIDs("JID", gap.JIDs), CheckLength("master id", r.Master), CheckLength("minion id", gap.Minion))
}

func checkRemoval(r result.Removal) error {
	if r.JIDs == nil {
		return fmt.Errorf("%w: a removal must list its jids", errs.ErrInvalid)
	}
	return checkIDs("JID", r.JIDs)
}
