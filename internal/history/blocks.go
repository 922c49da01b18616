package history

import (
	"cmp"
	"slices"

	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// BlocksView knows the earliest and the latest time in each block of the log. Imports and spools
// put events out of order, and with it a search still reads the newest first, and only those of its period.
// A stub counts as its event did, so a removal changes nothing.
var BlocksView = projections.View{Name: "blocks", Version: 1, AllEvents: true, Fold: func(rows *projections.Rows, e ledger.Event) {
	if e.JID == "" || e.Unreadable != "" || e.Occurred.IsZero() {
		return
	}
	key, at := rowkey.Seq((e.Seq-1)/blockEvents), projections.TimeOf(e).UnixMicro()
	b := block{earliest: at, latest: at}
	rows.Get(key, &b)
	b.earliest, b.latest = min(b.earliest, at), max(b.latest, at)
	rows.Put(key, &b)
}}

const blockEvents = 256

// A block has its times in Unix microseconds, and the events after one sequence and through another.
type block struct {
	earliest, latest int64
	after, through   uint64
}

func (b *block) Fields(c *rowcodec.Coder) {
	rowcodec.Int(c, &b.earliest)
	rowcodec.Int(c, &b.latest)
}

// A place orders events by their times, and then by their sequences.
type place struct {
	micros int64
	seq    uint64
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.micros, other.micros), cmp.Compare(p.seq, other.seq))
}

func (p place) before(other place) bool { return p.compare(other) < 0 }

// No event of a block is before its bottom, and all are before its top.
func (b block) bottom() place { return place{b.earliest, b.after + 1} }
func (b block) top() place    { return place{b.latest, b.through + 1} }

// blocksBetween returns those that may have an event from one place to before another, the newest first.
func blocksBetween(rows *projections.Rows, from, until place, head uint64) (found []block) {
	for key := range rows.Ascend("", "") {
		b := block{after: rowkey.ParseSeq(key) * blockEvents}
		b.through = min(b.after+blockEvents, head)
		if rows.Get(key, &b) && b.after < head && from.before(b.top()) && b.bottom().before(until) {
			found = append(found, b)
		}
	}
	slices.SortFunc(found, func(a, b block) int { return b.top().compare(a.top()) })
	return found
}
