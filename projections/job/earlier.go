package job

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"reflect"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// This file keeps what the past needs of a row that changes, and reads it back. The earlier
// versions of a head or a part are the job's own, so they go when that is removed.

// keepEarlier writes the versions that a step has replaced, and the job's span.
func keepEarlier(rows *projections.Rows, s *step) {
	for minion, part := range s.replaced {
		rows.Put(earlierPartKey(s.JID, minion, s.Seq), &part)
	}
	if s.head != nil && !s.first && !reflect.DeepEqual(s.oldHead, s.head) {
		rows.Put(pairKey(earlierHeads, s.JID, rowkey.Seq(s.Seq)), earlierHeadOf(s.oldHead, s.head))
	}
	if was, is := s.before.pivot(), s.after.pivot(); s.first || was != is {
		if !s.first && was != noPivot {
			rows.Delete(spanKey(was, s.JID))
		}
		if is != noPivot {
			rows.Put(spanKey(is, s.JID), nil)
		}
	}
}

// The jobs that were under way at a sequence are found as in an interval tree. Each is listed under
// its pivot: the sequence after its first event and through its latest that ends in most zero bits.
// A job of one event is not listed, and one without a head, which no other index has, always counts.
const headless, noPivot = 0, latest

func (n *jobRow) pivot() uint64 {
	switch {
	case !n.Known:
		return headless
	case n.First == n.Latest:
		return noPivot
	}
	low := bits.Len64(n.First^n.Latest) - 1
	return n.Latest >> low << low
}

// pivotsAround returns all that a job can have which had begun at a sequence, and went on afterwards.
func pivotsAround(seq uint64) []uint64 {
	pivots := []uint64{headless}
	for low := range 63 {
		pivots = append(pivots, seq>>low<<low|1<<low)
	}
	return pivots
}

func spanKey(pivot uint64, jid string) string { return spans + rowkey.Seq(pivot) + jid }

// An earlierHead has no Head if the job had none. Each slice of a batch adds to its Target,
// so a version whose target is the start of the next one's has only the number of those Targets.
type earlierHead struct {
	Head    *head
	Targets int
}

func earlierHeadOf(old, next *head) earlierHead {
	if old == nil {
		return earlierHead{}
	}
	was, is := slices.Collect(msgpack.Items(old.Target)), slices.Collect(msgpack.Items(next.Target))
	if len(was) == 0 || len(was) > len(is) || !bytes.Equal(old.Target, msgpack.List(is[:len(was)]...)) {
		return earlierHead{Head: old}
	}
	short := *old
	short.Target = nil
	return earlierHead{&short, len(was)}
}

// headAt returns the head that a job had at a sequence, or nil.
func headAt(rows *projections.Rows, jid string, seq uint64) *head {
	h, prefix := new(head), pairKey(earlierHeads, jid, "")
	if !rows.Get(heads+jid, h) {
		return nil
	}
	targets := 0
	for replaced := range rows.Descend(prefix, "") {
		if rowkey.ParseSeq(replaced) <= seq {
			break
		}
		earlier := rowAt[earlierHead](rows, prefix+replaced)
		if earlier.Head == nil {
			return nil
		} else if earlier.Targets > 0 {
			earlier.Head.Target = h.Target
		}
		h, targets = earlier.Head, earlier.Targets
	}
	if targets > 0 {
		h.Target = msgpack.List(slices.Collect(msgpack.Items(h.Target))[:targets]...)
	}
	return h
}

func earlierPartKey(jid, minion string, replaced uint64) string {
	return pairKey(earlierParts, jid, rowkey.Part(minion)+rowkey.Seq(replaced))
}

// succeed makes a part the version after old, unless they are equal. Nearly every part is first
// plainly awaited and then answered, and that takes no row: the answer notes when it was Asked.
func (s *step) succeed(minion string, old, part *partRow) {
	if old.Since == s.Seq || old.Since != 0 && old.presence == part.presence && reflect.DeepEqual(*old, *part) {
		return
	}
	part.Since, part.Asked = s.Seq, 0
	switch {
	case old.Since == 0:
	case old.presence == presence{Verdict: Pending, Real: true, Host: part.Host} && old.Asked == 0 && old.Syndic == part.Syndic && old.Slice == part.Slice:
		part.Asked = old.Since
	case s.replaced == nil:
		s.replaced = map[string]partRow{minion: *old}
	default:
		s.replaced[minion] = *old
	}
}

// rewind makes a part what it was at a sequence, and reports whether it was there.
func (s *partRow) rewind(rows *projections.Rows, jid, minion string, seq uint64) bool {
	for s.Since > seq {
		if s.Asked != 0 {
			*s = partRow{presence: presence{Verdict: Pending, Real: true, Host: s.Host}, Expected: true, Syndic: s.Syndic, Slice: s.Slice, Since: s.Asked}
		} else if !rows.Get(earlierPartKey(jid, minion, s.Since), s) {
			return false
		}
	}
	return true
}

// maxTrail is about how many bytes of steps a minion's row carries.
const maxTrail = 96

// change sets the two times of a minion. A new Seen costs one step in the row's own Trail. If that is full,
// or anything else changes, the row is kept as an earlier one. Stubs have all of this, so no removal changes it.
func (r *minionRow) change(rows *projections.Rows, minion string, seq uint64, seen, retired time.Time) {
	if len(r.Trail) < maxTrail && !r.Seen.IsZero() && r.Retired.IsZero() && retired.IsZero() {
		step := binary.AppendUvarint(make([]byte, 0, 2*binary.MaxVarintLen64), seq-r.Since)
		r.Trail = string(binary.AppendUvarint(step, uint64(seen.UnixMicro()-r.Seen.UnixMicro()))) + r.Trail
	} else if r.Since != 0 {
		rows.Put(pairKey(earlierMinions, minion, rowkey.Seq(seq)), &minionRow{Seen: r.Seen, Retired: r.Retired, Since: r.Since, Trail: r.Trail})
		r.Trail = ""
	}
	r.Seen, r.Retired, r.Since = seen, retired, seq
	rows.Put(minions+minion, r)
}

// at returns the two times of a minion at a sequence, in a row without any jobs.
func (r minionRow) at(rows *projections.Rows, minion string, seq uint64) minionRow {
	if !r.retrace(seq) {
		prefix := pairKey(earlierMinions, minion, "")
		r = minionRow{}
		for replaced := range rows.Ascend(prefix, rowkey.Seq(seq+1)) {
			rows.Get(prefix+replaced, &r)
			break
		}
		if !r.retrace(seq) {
			return minionRow{}
		}
	}
	return minionRow{Seen: r.Seen, Retired: r.Retired}
}

// retrace goes back along the trail, and reports whether that has reached a sequence.
func (r *minionRow) retrace(seq uint64) bool {
	for trail := bytes.NewReader([]byte(r.Trail)); r.Since > seq; {
		events, _ := binary.ReadUvarint(trail)
		micros, err := binary.ReadUvarint(trail)
		if err != nil {
			return false
		}
		r.Since, r.Seen = r.Since-events, time.UnixMicro(r.Seen.UnixMicro()-int64(micros)).UTC()
	}
	return true
}
