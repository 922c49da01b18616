// Package scope is what a narrowed read token sees. Every answer to such a token passes
// through [Scope.Narrow], which refuses the documents that it does not know.
//
// Counts and pages cannot be narrowed afterwards, so the views are asked as if no other minions existed.
package scope

import (
	"errors"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// A Scope hides some minions, or results, or both. A nil one hides nothing.
type Scope struct {
	// Only is the test of the minions that it sees, or nil if it sees all.
	Only      func(minion string) bool
	NoResults bool
}

// New returns the scope of a token.
func New(globs []string, noResults bool) *Scope {
	s := &Scope{NoResults: noResults}
	if globs != nil {
		tests := api.List(globs, input.Glob)
		s.Only = func(minion string) bool {
			return slices.ContainsFunc(tests, func(matches func(string) bool) bool { return matches(minion) })
		}
	}
	return s
}

// Sees reports whether a minion exists for the token.
func (s *Scope) Sees(minion string) bool { return s == nil || s.Only == nil || s.Only(minion) }

func (s *Scope) seen(minions []string) []string {
	return slices.DeleteFunc(slices.Clone(minions), func(id string) bool { return !s.Sees(id) })
}

// SeesEvent reports whether a record is about a minion that the token sees. The ledger's own events are not.
func (s *Scope) SeesEvent(r event.Record) bool {
	switch {
	case s == nil:
		return true
	case !r.Kind.OfJob(), s.Only == nil:
		return r.Kind.OfJob()
	case r.Kind == subjects.Return:
		return s.Only(r.Minion) && !result.OnMaster(r.Payload().Function())
	}
	return !result.OnMaster(r.Payload().Function()) && slices.ContainsFunc(r.Payload().Minions(), s.Only)
}

var errUnknown = api.Errorf(api.Forbidden, "a token with --minions or --no-results may not read this: get another with ledger token create")

// Narrow returns what the token may see of a document, which it may change. It fails if that is nothing.
func (s *Scope) Narrow(doc any) (any, error) {
	if s == nil {
		return doc, nil
	}
	switch d := doc.(type) {
	case api.Position, api.Checkpoint, api.Page[api.Period]:
		return d, nil
	case api.Status:
		return statusOf(d), nil
	case api.Page[string]:
		return api.Page[string]{Items: s.seen(d.Items), Next: d.Next}, nil
	case api.Event:
		return one(d, s.event)
	case api.Page[api.Event]:
		return page(d, s.event)
	case api.Happening:
		s.outcome(&d.Outcome)
		return one(d, func(h *api.Happening) bool { return s.event(&h.Event) })
	case api.Summary:
		return one(d, s.summary)
	case api.Page[api.Summary]:
		return page(d, s.summary)
	case api.Job:
		return one(d, s.job)
	case api.Outcomes:
		return one(d, s.outcomes)
	case api.Page[api.Part]:
		return page(d, s.part)
	case api.Page[api.Standing]:
		return page(d, s.standing)
	case api.Diagnosis:
		return one(d, s.diagnosis)
	case api.Page[api.Cause]:
		return page(d, s.cause)
	case api.Page[api.StateChange]:
		return page(d, s.change)
	case api.Page[api.FleetState]:
		return page(d, s.state)
	case api.Page[api.StateInstance]:
		return page(d, s.instance)
	case api.Page[api.StateDifference]:
		return page(d, s.difference)
	case api.Hits:
		d.Items, d.Lost = each(d.Items, s.hit), min(d.Lost, 1)
		return d, nil
	case api.Overview:
		return one(d, s.overview)
	case api.Targets:
		d.Minions = s.seen(d.Minions)
		return one(d, func(*api.Targets) bool { return len(d.Minions) > 0 })
	case api.Pillar:
		return one(d, s.pillar)
	}
	return nil, errUnknown
}

// The functions that these take narrow a document in place, and report whether any of it is left.

func one[T any](doc T, narrow func(*T) bool) (any, error) {
	if !narrow(&doc) {
		return nil, errs.ErrNotFound
	}
	return doc, nil
}

func page[T any](p api.Page[T], narrow func(*T) bool) (any, error) {
	p.Items = each(p.Items, narrow)
	return p, nil
}

func each[T any](all []T, narrow func(*T) bool) []T {
	kept := all[:0:0]
	for _, item := range all {
		if narrow(&item) {
			kept = append(kept, item)
		}
	}
	return kept
}

const damageNote = "the ledger is damaged; a token without a scope shows how"

// Refusal returns an error without what it may tell of the hidden: what is hidden and what is absent must look alike.
func (s *Scope) Refusal(err error) error {
	switch {
	case errors.Is(err, errs.ErrNotFound):
		return api.Errorf(api.NotFound, "not found, or not among what this token may see")
	case errors.Is(err, errs.ErrDamaged):
		return api.Errorf(api.Damaged, damageNote)
	}
	return err
}

func vague(damage []string) []string {
	if len(damage) == 0 {
		return damage
	}
	return []string{damageNote}
}

func statusOf(s api.Status) api.Status {
	return api.Status{
		Head: s.Head, LiveEvents: s.LiveEvents, LiveBytes: s.LiveBytes, Archived: s.Archived, Segments: s.Segments, SegmentBytes: s.SegmentBytes,
		Views: s.Views, PublicKey: s.PublicKey, Lost: s.Lost, Damage: vague(s.Damage), Replicas: s.Replicas, Current: s.Current, Leader: s.Leader,
		Totals: s.Totals,
	}
}

func (s *Scope) event(e *api.Event) bool {
	r := event.Record{Kind: e.Kind, Minion: e.Minion, Data: e.Data}.Decoded()
	if !s.SeesEvent(r) {
		return false
	}
	e.Data = r.Payload().For(s.Only, !s.NoResults)
	if s.NoResults {
		e.Redacted = nil
	}
	return true
}
