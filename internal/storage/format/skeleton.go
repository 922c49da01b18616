package format

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
)

// A skeleton is the bytes of one msgpack map, with holes for what differs from run to run and from host
// to host. Each map inside it is a hole too, with a skeleton of its own. So all runs of a role share
// the list of their states, and each state's result, in whatever order they arrive.
//
// Nothing here knows what a state is. Whatever fits no hole stays as it is, so any bytes come back.

// The holes. A skeleton is pairs of a text and a hole, and its last hole is noHole.
const (
	noHole = iota
	mapHole
	saltHole     // the 16 bytes of a binary value
	clockHole    // the end of a string, such as 04:30:49.340824
	durationHole // the 8 bytes of a float that is a whole number of thousandths
	minionHole   // the minion of the subject
	jidHole      // its JID
)

const (
	// Maps below this depth stay in the skeleton of the one above.
	maxNesting = 8
	// A shorter id takes no more room than its hole.
	leastID   = 4
	saltSize  = 16
	clockSize = len("15:04:05.000000")
	dayMicros = int64(24 * time.Hour / time.Microsecond)
)

// skeletons are those of a segment, each once.
type skeletons struct {
	all    []byte // each as a text
	starts []uint32
	// numbers is known only while they are added.
	numbers map[string]int
}

func (s *skeletons) number(skeleton []byte) int {
	if s.numbers == nil {
		s.numbers = map[string]int{}
	}
	n, known := s.numbers[string(skeleton)]
	if !known {
		n, s.starts = len(s.starts), append(s.starts, uint32(len(s.all)))
		s.numbers[string(skeleton)], s.all = n, appendText(s.all, skeleton)
	}
	return n
}

// list finds the starts, and reports whether all is well-formed.
func (s *skeletons) list() bool {
	r := reader{rest: s.all}
	for len(r.rest) > 0 {
		s.starts = append(s.starts, uint32(len(s.all)-len(r.rest)))
		if len(r.text()) == 0 {
			return false
		}
	}
	return true
}

// bodyContext is what a body's holes are filled from, beside the columns.
type bodyContext struct {
	minion, jid []byte
	// clock is the time of day that is expected next, in microseconds: a state starts when the last one ends.
	clock int64
	// last has the number of the last skeleton at each depth. The next one often has the next number.
	last [maxNesting]int64
}

func contextOf(e Entry) bodyContext {
	s, _ := subjects.Parse(e.Subject) // any other subject has no ids
	return bodyContext{minion: []byte(s.Minion), jid: []byte(s.JID), clock: time.Unix(0, e.Recorded.UnixNano()).UnixMicro() % dayMicros}
}

type packer struct {
	*Segment
	bodyContext
	// stack holds the skeletons that are being made, and steps each one's number less the last at its depth.
	stack []byte
	steps []int64
}

func (s *Segment) pack(e Entry) {
	if len(e.Data) == 0 {
		return
	}
	p := packer{Segment: s}
	// Holes can make a skeleton larger than its bytes, so large bodies get none. Nor does a
	// segment of format 1 that is only read.
	if s.outdated || len(e.Data) > maxInflated || msgpack.KindOf(e.Data) != msgpack.Map || msgpack.Check(e.Data, msgpack.DocumentDepth) != nil {
		p.steps = append(p.steps, int64(s.skeletons.number(append(appendText(nil, e.Data), noHole))))
	} else {
		p.bodyContext = contextOf(e)
		p.packMap(e.Data, 0)
	}
	for _, step := range p.steps {
		s.columns[skeletonColumn] = binary.AppendVarint(s.columns[skeletonColumn], step)
	}
}

func (p *packer) packMap(m []byte, depth int) {
	start, step := len(p.stack), len(p.steps)
	p.steps = append(p.steps, 0)
	done, end := 0, 1 // of what is in the skeleton, and of the last value
	if m[0] >= 0xde {
		end += 2 << (m[0] - 0xde)
	}
	for key, value := range msgpack.Pairs(m) {
		end += len(key) + len(value)
		hole, size := p.fill(value, depth)
		if hole != noHole {
			p.text(m[done:end-size], hole)
			done = end
		}
	}
	p.text(m[done:], noHole)
	n := int64(p.skeletons.number(p.stack[start:]))
	p.stack, p.steps[step], p.last[depth] = p.stack[:start], n-p.last[depth], n
}

// fill puts the end of a value into the columns if it fits a hole, and returns how many bytes that is.
func (p *packer) fill(value []byte, depth int) (hole byte, size int) {
	switch lead := value[0]; {
	case lead > 0x80 && lead <= 0x8f, lead == 0xde, lead == 0xdf:
		if depth+1 < maxNesting {
			p.packMap(value, depth+1)
			return mapHole, len(value)
		}
	case lead == 0xc4 && len(value) == 2+saltSize:
		p.columns[noiseColumn] = append(p.columns[noiseColumn], value[2:]...)
		return saltHole, saltSize
	case lead == 0xcb:
		bits := binary.BigEndian.Uint64(value[1:])
		if f := math.Float64frombits(bits); f >= 0 && f < 1e12 {
			if n := uint64(math.Round(f * 1000)); thousandths(n) == bits {
				p.number(durationColumn, n)
				p.clock += int64(n)
				return durationHole, 8
			}
		}
	case lead >= 0xa0 && lead <= 0xbf && len(value) > clockSize:
		if clock, ok := parseClock(value[len(value)-clockSize:]); ok {
			late := clock - p.clock
			p.number(clockColumn, uint64(late<<1^late>>63))
			p.clock = clock
			return clockHole, clockSize
		}
	}
	return noHole, 0
}

// number keeps the lowest byte, which is noise, apart from the rest, which is not.
func (p *packer) number(column int, n uint64) {
	p.columns[column] = append(p.columns[column], byte(n))
	p.columns[column+1] = binary.AppendUvarint(p.columns[column+1], n>>8)
}

// text adds some bytes to the skeleton, with holes for the ids in them, and then a hole.
func (p *packer) text(b []byte, hole byte) {
	for before := range splitAt(b, p.minion) {
		for text := range splitAt(before, p.jid) {
			p.stack = append(appendText(p.stack, text), jidHole)
		}
		p.stack[len(p.stack)-1] = minionHole
	}
	p.stack[len(p.stack)-1] = hole
}

func splitAt(b, id []byte) func(func([]byte) bool) {
	return func(yield func([]byte) bool) {
		for len(id) >= leastID {
			before, after, found := bytes.Cut(b, id)
			if !found {
				break
			} else if !yield(before) {
				return
			}
			b = after
		}
		yield(b)
	}
}

func thousandths(n uint64) uint64 { return math.Float64bits(float64(n) / 1000) }

// parseClock takes only what appendClock gives back.
func parseClock(b []byte) (micros int64, ok bool) {
	if b[2] != ':' || b[5] != ':' || b[8] != '.' {
		return 0, false
	}
	for _, digit := range clockDigits {
		n := int64(b[digit.at] - '0')
		if n >= digit.base {
			return 0, false
		}
		micros = micros*digit.base + n
	}
	return micros, true
}

var clockDigits = [...]struct {
	at   int
	base int64
}{{0, 10}, {1, 10}, {3, 6}, {4, 10}, {6, 6}, {7, 10}, {9, 10}, {10, 10}, {11, 10}, {12, 10}, {13, 10}, {14, 10}}

func appendClock(b []byte, micros uint64) []byte {
	seconds, rest := micros/1e6, micros%1e6
	for i, n := range [...]uint64{seconds / 3600 % 100, seconds / 60 % 60, seconds % 60, rest / 1e4, rest / 100 % 100, rest % 100} {
		b = append(b, byte('0'+n/10), byte('0'+n%10))
		if i < 3 {
			b = append(b, "::."[i])
		}
	}
	return b
}

type unpacker struct {
	*skeletons
	bodyContext
	columns [columns]reader
	body    []byte
	size    int
}

func (s *Segment) unpack(e Entry, c [columns]reader, size int) []byte {
	u := unpacker{&s.skeletons, contextOf(e), c, make([]byte, 0, size), size}
	if size > 0 && !u.unpackMap(0) {
		return []byte{}
	}
	return slices.Clip(u.body)
}

// unpackMap reports whether the columns make sense. Each hole gives a byte or takes one, which bounds the work.
func (u *unpacker) unpackMap(depth int) bool {
	numbers := &u.columns[skeletonColumn]
	u.last[depth] += numbers.signed()
	n := u.last[depth]
	if numbers.bad || n < 0 || n >= int64(len(u.starts)) {
		return false
	}
	r := reader{rest: u.all[u.starts[n]:]}
	for r.rest = r.text(); len(u.body) <= u.size; {
		u.body = append(u.body, r.text()...)
		switch hole := r.take(1)[0]; {
		case hole == noHole:
			return !r.bad && len(u.body) <= u.size
		case hole == mapHole && depth+1 < maxNesting && u.unpackMap(depth+1):
		case hole == saltHole:
			u.body = append(u.body, u.columns[noiseColumn].take(saltSize)...)
		case hole == clockHole:
			late := u.number(clockColumn)
			u.clock += int64(late>>1) ^ -int64(late&1)
			u.body = appendClock(u.body, uint64(u.clock))
		case hole == durationHole:
			n := u.number(durationColumn)
			u.body, u.clock = binary.BigEndian.AppendUint64(u.body, thousandths(n)), u.clock+int64(n)
		case hole == minionHole && len(u.minion) > 0:
			u.body = append(u.body, u.minion...)
		case hole == jidHole && len(u.jid) > 0:
			u.body = append(u.body, u.jid...)
		default:
			return false
		}
	}
	return false
}

func (u *unpacker) number(column int) uint64 {
	return uint64(u.columns[column].take(1)[0]) | u.columns[column+1].unsigned()<<8
}
