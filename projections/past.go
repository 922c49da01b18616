package projections

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
)

type asOfKey struct{}

// AsOf returns a context under which reads answer as of a sequence, without the jobs that have
// been removed since. They work that out from today's rows, so no moment is folded or stored. A
// read fails with [ledger.ErrInvalid] if its view cannot: [Store.At] serves any view, slowly.
func AsOf(ctx context.Context, seq uint64) context.Context {
	return context.WithValue(ctx, asOfKey{}, seq)
}

// A Lens shows the rows of a view as they were at a [Moment]. It lasts for one query.
type Lens interface {
	// Row is given a key with today's value, or nil if there is none. It returns what the row was:
	// those bytes, a value as [Rows.Put] takes it, or nil if there was no such row.
	Row(key string, today []byte) any
	// Range helps a scan of a prefix. No key that followed the prefix was at or above end, unless
	// that is empty. Extra has, in order, at least the whole keys that have been deleted since.
	Range(prefix string) (end string, extra []string)
}

// A Moment is a place in the log, with today's rows of one view.
type Moment struct {
	Seq uint64
	// Until is later than the [TimeOf] each event through Seq, as [Rows.Dated] gives it, or else zero.
	Until time.Time
	// Today has the rows as they are, and Then as the view's own lens shows them.
	Today, Then *Rows

	newLens  func(*Moment) Lens
	memory   *memory
	name     string // which tells it from others in the memory
	seenFrom uint64 // the position of today's rows
	unknown  error
}

// open returns the rows of a copy of the moment, with a lens of their own.
func (m Moment) open(today *Rows, only func(string) bool) *Rows {
	m.Today, m.Then, today.only = today, &Rows{only: only}, nil
	m.Then.past = &past{Moment: &m, lens: m.newLens(&m)}
	return m.Then
}

// End returns the end of a [Lens.Range] whose keys go on with a time.
func (m *Moment) End() string {
	if m.Until.IsZero() {
		return ""
	}
	return rowkey.Time(m.Until)
}

// Unknown fails the query: the view does not know what a row was.
func (m *Moment) Unknown(key string) {
	m.unknown = fmt.Errorf("%w: the past of a row such as %.20q is not kept", ledger.ErrInvalid, key)
}

// Remember returns the value of a row that is costly to work out. It is kept in
// memory for later queries of the same moment, until a job is removed.
func (m *Moment) Remember(key string, work func() any) []byte {
	key = m.name + key
	value, known := m.memory.get(key)
	if !known {
		value = slices.Clone(m.Then.encodePast(work()))
		if m.Today.err == nil && m.Then.err == nil {
			m.memory.put(key, value)
		}
	}
	return value
}

// Share returns a value that follows from the moment and today's rows, which nobody may change. The
// lenses of a view share it until another moment is asked for, or the log goes on.
func (m *Moment) Share(work func() any) any {
	name := fmt.Sprint(m.name, m.seenFrom)
	if last := m.memory.shared.Load(); last != nil && last.name == name {
		return last.value
	}
	value := work()
	if m.Today.err == nil {
		m.memory.shared.Store(&shared{name, value})
	}
	return value
}

type shared struct {
	name  string
	value any
}

// A memory forgets all when it is full.
type memory struct {
	mu     sync.Mutex
	values map[string][]byte
	held   int
	shared atomic.Pointer[shared]
}

const memoryBytes = 32 << 20

func (m *memory) get(key string) ([]byte, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, known := m.values[key]
	return value, known
}

func (m *memory) put(key string, value []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || m.held > memoryBytes {
		m.values, m.held = map[string][]byte{}, 0
	}
	m.values[key], m.held = value, m.held+cellSize+len(key)+len(value)
}

// The store keeps the calendar's date after each dateEvery events, under datesKey and the sequence.
const datesKey, dateEvery = "date/", 64

func (p *pass) noteDate(seq uint64) {
	if seq%dateEvery == 0 {
		p.own.Put(datesKey+rowkey.Seq(seq), p.at.Calendar.Last)
	}
}

// queryPast calls fn with the rows of a view as of a sequence. Own and today are of one snapshot.
func (r *runner) queryPast(view string, own, today *Rows, seq uint64, fn func(*Rows)) error {
	v := r.views[slices.IndexFunc(r.views, func(v View) bool { return v.Name == view })]
	if v.Past == nil {
		return fmt.Errorf("%w: the %s view does not keep its past", ledger.ErrInvalid, view)
	}
	stored, _ := r.snapshots.Load(today.from)
	now := stored.(Status)
	m := Moment{Seq: seq, newLens: v.Past, memory: &r.memory, name: fmt.Sprint(today.prefix, " ", seq, " ", now.Removals, " "), seenFrom: now.Position}
	if own.Get(datesKey+rowkey.Seq(seq-seq%dateEvery+dateEvery), &m.Until) {
		m.Until = m.Until.Add(time.Microsecond)
	}
	then := m.open(today, today.only)
	fn(then)
	today.fail(own.err)
	today.fail(then.err)
	return then.past.unknown
}

// past is where the Rows of a moment come from.
type past struct {
	*Moment
	lens Lens
}

func (r *Rows) pastValue(key string) []byte {
	if p := r.past; key != r.lastKey {
		value := r.encodePast(p.lens.Row(key, p.Today.value(key)))
		r.lastKey, r.last = key, append(r.last[:0], value...)
	}
	return r.last
}

func (r *Rows) encodePast(row any) []byte {
	if raw, ok := row.([]byte); ok || row == nil {
		return raw
	}
	return r.encode(row)
}

// candidates is [Rows.Ascend], but does not ask a lens whether each key had a row.
func (r *Rows) candidates(prefix, from string) iter.Seq[string] {
	if r.past == nil {
		return r.scan(prefix, prefix+from, "", true)
	}
	end, extra := r.past.lens.Range(prefix)
	i, _ := slices.BinarySearch(extra, prefix+from)
	today := r.past.Today.scan(prefix, prefix+from, end, true)
	if end != "" && end <= from {
		today = func(func(string) bool) {}
	}
	return merge(prefix, today, extra[i:], true)
}

// descendPast is [Rows.Descend] through the lens.
func (r *Rows) descendPast(prefix, before string) iter.Seq[string] {
	end, extra := r.past.lens.Range(prefix)
	if before != "" && (end == "" || before < end) {
		i, _ := slices.BinarySearch(extra, prefix+before)
		end, extra = before, extra[:i]
	}
	return r.existing(prefix, merge(prefix, r.past.Today.Descend(prefix, end), extra, false))
}

// existing yields the keys that had a row.
func (r *Rows) existing(prefix string, keys iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := range keys {
			if len(r.pastValue(prefix+rest)) > 0 && !yield(rest) {
				return
			}
		}
	}
}

// merge yields today's keys and the extra ones.
func merge(prefix string, today iter.Seq[string], extra []string, up bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		left := extra
		// through offers the extra keys that come before a key, or all if that is nil.
		through := func(key *string) bool {
			for len(left) > 0 {
				next, others, sign := left[0], left[1:], 1
				if !up {
					next, others, sign = left[len(left)-1], left[:len(left)-1], -1
				}
				order := -1
				if key != nil {
					order = sign * strings.Compare(next[len(prefix):], *key)
				}
				if order > 0 {
					break
				}
				left = others
				if order < 0 && !yield(next[len(prefix):]) {
					return false
				}
			}
			return true
		}
		for rest := range today {
			if !through(&rest) || !yield(rest) {
				return
			}
		}
		through(nil)
	}
}
