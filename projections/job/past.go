package job

import (
	"maps"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A lens shows the view at a past moment, as far as lists of jobs and minions, trends and healths read it.
//
// Nearly every job had either not begun then, or has had no event since, so its rows are hidden or stay
// as they are. The few that were under way are rewound, and their rows in the indexes made anew.
// A job's row keeps today's times, and a minion's counts no more than one job of each kind,
// and knows the tools that it has today.
type lens struct {
	*projections.Moment
	// ended remembers of some jobs whether they have had no event since.
	ended map[string]bool
	// The rewinding is made when first needed.
	*rewinding
}

// A rewinding has the jobs that were under way, the keys that they had in the indexes, and the minions whom they counted for.
type rewinding struct {
	underWay map[string]*rewound
	listed   []string
	named    map[string]minionRow
}

// rewound is a job that was under way.
type rewound struct {
	today, then jobRow
	head        *head
}

func newLens(m *projections.Moment) projections.Lens {
	return &lens{Moment: m, ended: map[string]bool{}}
}

func (l *lens) Row(key string, today []byte) any {
	table, rest := key[:1], key[1:]
	there := today != nil
	switch table {
	case heads, jobRows, parts:
		return l.ofJob(table, rest, today)
	case minions:
		return l.minion(rest)
	case minutes:
		return l.minute(key)
	case values: // one that no job had yet finds none
		return l.listing(key, there)
	case terms:
		_, at := rowkey.Cut(rest[1:])
		return l.listing(key, there && l.hasEnded(at[rowkey.Width:]))
	case runs:
		_, at := rowkey.Cut(rest)
		return l.listing(key, there && l.hasEnded(at[rowkey.Width:]))
	case redated:
		there = there && rowcodec.Leading(today) <= l.Seq
	case gaps, gapJobs, gapPeriods:
		there = there && rowkey.ParseSeq(key[len(key)-rowkey.Width:]) <= l.Seq
	default:
		l.Unknown(key)
	}
	if !there {
		return nil
	}
	return today
}

func (l *lens) Range(prefix string) (end string, extra []string) {
	switch prefix[:1] {
	case terms, runs, redated, minutes: // these are scanned only from their times on
		end = l.End()
	case retirees: // they are only candidates, and none is ever deleted
		return "", nil
	}
	l.rewind()
	from, _ := slices.BinarySearch(l.listed, prefix)
	to, _ := slices.BinarySearch(l.listed, rowkey.End(prefix))
	return end, l.listed[from:to]
}

// listing returns a row of an index, if it stays or a job that was under way had it.
func (l *lens) listing(key string, stays bool) any {
	if !stays {
		l.rewind()
		if _, found := slices.BinarySearch(l.listed, key); !found {
			return nil
		}
	}
	return listed
}

var listed = []byte{msgpack.Nil}

// maxEnded bounds the jobs that a lens remembers.
const maxEnded = 1 << 16

func (l *lens) hasEnded(jid string) bool {
	ended, known := l.ended[jid]
	if !known {
		if len(l.ended) == maxEnded {
			clear(l.ended)
		}
		ended = rowAt[jobRow](l.Today, jobRows+jid).Latest <= l.Seq
		l.ended[jid] = ended
	}
	return ended
}

func (l *lens) ofJob(table, rest string, today []byte) any {
	jid, minion := rest, ""
	if table == parts {
		jid, minion = rowkey.Cut(rest)
	}
	if today == nil || l.hasEnded(jid) {
		return today
	}
	l.rewind()
	switch j := l.underWay[jid]; {
	case j == nil:
	case table == jobRows:
		return new(j.then) // encoding writes to a row, and this one is shared
	case table == heads && j.head != nil:
		return new(*j.head)
	case table == parts:
		if part := partOf(l.Today, jid, minion); part.rewind(l.Today, jid, minion, l.Seq) {
			return &part
		}
	}
	return nil
}

// rewind finds the jobs that were under way, once.
func (l *lens) rewind() {
	if l.rewinding == nil {
		l.rewinding = l.Share(l.rewindAll).(*rewinding)
	}
}

func (l *lens) rewindAll() any {
	l.rewinding = &rewinding{underWay: map[string]*rewound{}, named: map[string]minionRow{}}
	for _, pivot := range pivotsAround(l.Seq) {
		for jid := range l.Today.Ascend(spanKey(pivot, ""), "") {
			n := rowAt[jobRow](l.Today, jobRows+jid)
			if l.underWay[jid] == nil && n.First <= l.Seq && (n.Latest > l.Seq || !n.Known) {
				l.underWay[jid] = l.rewindJob(jid, n)
			}
		}
	}
	for _, minion := range slices.Sorted(maps.Keys(l.named)) { // rows are read faster in order
		if !l.Today.Get(minions+minion, nil) {
			l.listed = append(l.listed, minions+minion)
		}
	}
	slices.Sort(l.listed)
	l.listed = slices.Compact(l.listed)
	return l.rewinding
}

func (l *lens) rewindJob(jid string, today jobRow) *rewound {
	j := &rewound{today, today, headAt(l.Today, jid, l.Seq)}
	j.then.Counts = counts{}
	j.then.describe(j.head)
	at := position(j.then.Time, jid)
	list := func(all ...term) {
		for _, t := range all {
			if j.head != nil {
				l.listed = append(l.listed, t.prefix()+at)
			}
			if t.globbed() {
				l.listed = append(l.listed, values+t.field+t.value)
			}
		}
	}
	for minion, part := range rowsUnder[partRow](l.Today, pairKey(parts, jid, ""), "") {
		if !part.rewind(l.Today, jid, minion, l.Seq) {
			continue
		}
		j.then.Counts.add(part.Verdict, 1)
		list(part.terms(minion)...)
		if part.Tried {
			l.listed = append(l.listed, runKey(jid, minion, part))
		}
		if part.counts() {
			l.named[minion] = l.named[minion].with(part.presence, 1)
		}
	}
	list(j.then.Counts.terms()...)
	for t := range j.head.terms() {
		list(t)
	}
	if key := minuteKey(j.then); key != "" {
		l.listed = append(l.listed, key)
	}
	return j
}

func (l *lens) minion(id string) any {
	today := rowAt[minionRow](l.Today, minions+id)
	row := today.at(l.Today, id, l.Seq)
	l.rewind()
	row.Jobs, row.Real = l.named[id].Jobs, l.named[id].Real
	// A job that has ended is among those that it has today.
	enough := func() bool { return (row.Jobs > 0 || today.Jobs == 0) && (row.Real > 0 || today.Real == 0) }
	if !enough() {
		for at := range l.Today.Descend(term{byMinion, id}.prefix(), l.End()) {
			if jid := at[rowkey.Width:]; l.hasEnded(jid) {
				row = row.with(partOf(l.Today, jid, id).presence, 1)
			}
			if enough() {
				break
			}
		}
	}
	row.Ansible, row.Salt = max(today.Ansible, row.Ansible), max(today.Salt, row.Salt)
	if row.empty() {
		return nil
	}
	return &row
}

// minute takes out of today's totals the jobs that had not ended, and puts back those that were under way.
func (l *lens) minute(key string) any {
	t, prefix, start := rowAt[totalsRow](l.Today, key), workJob.prefix(), rowkey.ParseTime(key[len(minutes):])
	end := rowkey.Time(start.Add(time.Minute))
	for at := range l.Today.Ascend(prefix, rowkey.Time(start)) {
		if at >= end {
			break
		} else if uint64(rowAt[rowcodec.Seq](l.Today, prefix+at)) > l.Seq {
			t.add(rowAt[jobRow](l.Today, jobRows+at[rowkey.Width:]), -1)
		}
	}
	l.rewind()
	for _, j := range l.underWay {
		if minuteKey(j.today) == key {
			t.add(j.today, -1)
		}
		if minuteKey(j.then) == key {
			t.add(j.then, 1)
		}
	}
	if t == (totalsRow{}) {
		return nil
	}
	return &t
}
