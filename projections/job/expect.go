package job

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/subjects"
)

// unsent says why a minion that a job is meant for has not been sent it.
type unsent string

const (
	// queued waits for its slice of a batch.
	queued unsent = "queued"
	// keyless is named in a list target, and the master has no key for it.
	keyless unsent = "keyless"
)

// expect adds the minions that a publish or an expect is meant for. It updates each of them once.
func (s *step) expect() {
	p := s.Payload()
	if p.Unanswerable(s.JID) {
		return // so nobody can be blamed
	}
	sent := p.Minions()
	for _, minion := range sent {
		s.update(minion, func(part *partRow) {
			part.Syndic, part.Slice = cmp.Or(part.Syndic, result.Truncate(p.Syndic)), cmp.Or(p.Batch.Slice, part.Slice)
			if part.Unsent != "" && part.MissingAt.IsZero() {
				part.Verdict, part.Time = "", time.Time{}
			}
			part.Unsent = ""
			part.await()
		})
	}
	for _, minion := range without(p.Batch.Minions, sent) {
		s.update(minion, func(part *partRow) { part.awaitUnsent(queued) })
	}
	// Where the publish does not settle who has a key, an expect may follow.
	listed, _ := p.ListedMinions()
	settled := listed != nil && !p.Forwarded
	for _, name := range without(p.Listed(), sent, p.Batch.Minions) {
		s.update(name, func(part *partRow) {
			part.awaitUnsent(keyless)
			if part.Unsent == keyless && part.MissingAt.IsZero() {
				part.Verdict, part.Time = Pending, time.Time{}
				if settled {
					part.Verdict, part.Time = Missing, s.at
				}
			}
		})
	}
	if _, named := slices.BinarySearch(sent, p.Syndic); s.Kind == subjects.Expect && p.Syndic != "" && !named {
		s.update(p.Syndic, (*partRow).relay)
	}
	if s.Kind == subjects.Expect && p.Batch.Target != nil && s.before.Known {
		s.editHead(func(h head) head { return h.withBatch(p.Batch) })
	}
}

// without returns the ids that are in none of the sorted lists.
func without(ids []string, lists ...[]string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return slices.ContainsFunc(lists, func(list []string) bool {
			_, found := slices.BinarySearch(list, id)
			return found
		})
	})
}

// await expects an answer, unless there is a verdict already.
func (s *partRow) await() {
	s.Expected = true
	switch {
	case s.Verdict != "" || s.Relays:
	case s.MissingAt.IsZero():
		s.Verdict = Pending
	default:
		s.Verdict = Missing
	}
}

func (s *partRow) awaitUnsent(why unsent) {
	if s.Verdict == "" && !s.Relays {
		s.Unsent = why
	}
	s.await()
}

// relay notes that the id is a syndic's. The master expects it because it has its key, but
// it answers only if a minion of the same id runs beside it.
func (s *partRow) relay() {
	s.Relays = true
	if s.Returns == nil {
		s.presence = presence{}
	}
}
