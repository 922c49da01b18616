package format

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"sort"
	"time"
)

// A segment is full at any of these. One job in it costs decompressing all its columns, and
// an erasure costs hashing all its bodies.
const (
	fullColumns = 4 << 20
	fullBodies  = 128 << 20
	fullSpan    = 1 << 20
)

// FullFill is the [Segment.Fill] of a full segment.
const FullFill = 1000

// The columns. Each entry has a stretch of each, and like compresses best with like.
const (
	subjectColumn = iota
	headerColumn
	skeletonColumn // the numbers of the skeletons
	noiseColumn    // salts and digests
	clockColumn    // and the next: see packer.number
	_
	durationColumn // and the next
	_
	columns
)

// The forms of an entry.
const (
	wholeForm = iota
	stubForm
	redactedForm
)

// A Segment is the entries of the sequences First to Last. It lacks the lost ones.
// It stays packed in memory, and puts an entry's body together when it is asked for.
type Segment struct {
	First, Last uint64
	places      []place
	columns     [columns][]byte
	skeletons   skeletons
	bodies      int // the sum of their sizes
	outdated    bool
}

type place struct {
	seq      uint64
	recorded int64
	size     uint32
	ends     [columns]uint32
}

// Add appends the entry that follows Last, or a later one.
func (s *Segment) Add(e Entry) {
	if s.First == 0 {
		s.First = e.Seq
	}
	s.Last = e.Seq
	if e.Lost != "" {
		return
	}
	c := &s.columns
	c[subjectColumn] = append(c[subjectColumn], e.Subject...)
	head := c[headerColumn]
	switch {
	case e.Stub != nil:
		head = binary.AppendUvarint(append(head, stubForm), e.Stub.By)
		head = binary.AppendVarint(head, e.Recorded.UnixMicro()-e.Stub.Occurred.UnixMicro())
		c[noiseColumn], e.Data = append(c[noiseColumn], e.Stub.Digest[:]...), nil
	case e.Replaces != nil:
		head = appendHeader(binary.AppendUvarint(append(head, redactedForm), e.Replaces.By), e.Header)
		c[noiseColumn] = append(c[noiseColumn], e.Replaces.Digest[:]...)
	default:
		head = appendHeader(append(head, wholeForm), e.Header)
	}
	c[headerColumn] = head
	s.pack(e)
	p := place{seq: e.Seq, recorded: e.Recorded.UnixNano(), size: uint32(len(e.Data))}
	for i, column := range c {
		p.ends[i] = uint32(len(column))
	}
	s.places, s.bodies = append(s.places, p), s.bodies+len(e.Data)
}

// Fill says how full the segment is, from 1 up. It is 0 for one that was stored in format 1.
func (s *Segment) Fill() int {
	if s.outdated {
		return 0
	}
	size := len(s.skeletons.all)
	for _, column := range s.columns {
		size += len(column)
	}
	return max(1, size*FullFill/fullColumns, s.bodies*FullFill/fullBodies, int(s.Last-s.First+1)*FullFill/fullSpan)
}

// Full reports whether the next entry belongs in another segment.
func (s *Segment) Full() bool { return s.Fill() >= FullFill }

// CanReach reports whether the segment's range could include a sequence.
func (s *Segment) CanReach(seq uint64) bool { return seq-s.First < fullSpan }

// Len returns the number of entries.
func (s *Segment) Len() int { return len(s.places) }

// Search returns the index of the first entry at or after a sequence.
func (s *Segment) Search(seq uint64) int {
	return sort.Search(len(s.places), func(i int) bool { return s.places[i].seq >= seq })
}

func (s *Segment) stretch(i, column int) []byte {
	var start uint32
	if i > 0 {
		start = s.places[i-1].ends[column]
	}
	return s.columns[column][start:s.places[i].ends[column]]
}

// Subject returns the subject of an entry, at less cost than [Segment.Head].
func (s *Segment) Subject(i int) []byte { return s.stretch(i, subjectColumn) }

// Head returns an entry without its Data, at less cost than [Segment.At].
func (s *Segment) Head(i int) Entry {
	e, _ := s.open(i)
	return e
}

// At returns an entry, which shares no memory with the segment. Columns that
// make no sense give some other entry, which the tree does not have.
func (s *Segment) At(i int) Entry {
	e, c := s.open(i)
	if e.Stub == nil {
		e.Data = s.unpack(e, c, int(s.places[i].size))
	}
	return e
}

// open reads all of an entry that comes before its body.
func (s *Segment) open(i int) (e Entry, c [columns]reader) {
	for column := range c {
		c[column].rest = s.stretch(i, column)
	}
	e = Entry{Seq: s.places[i].seq, Recorded: time.Unix(0, s.places[i].recorded).UTC(), Subject: string(c[subjectColumn].rest)}
	head := &c[headerColumn]
	switch head.take(1)[0] {
	case stubForm:
		e.Stub = &Stub{By: head.unsigned(), Digest: [sha256.Size]byte(c[noiseColumn].take(sha256.Size))}
		e.Stub.Occurred = time.UnixMicro(e.Recorded.UnixMicro() - head.signed()).UTC()
		return e, c
	case redactedForm:
		e.Replaces = &Replaced{By: head.unsigned(), Digest: [sha256.Size]byte(c[noiseColumn].take(sha256.Size))}
	}
	e.Header = head.header()
	return e, c
}

// All yields an entry for each sequence from First to Last, lost or not.
func (s *Segment) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i, seq := 0, s.First; seq <= s.Last; seq++ {
			e := Entry{Seq: seq, Lost: "lost"}
			if i < len(s.places) && s.places[i].seq == seq {
				e, i = s.At(i), i+1
			}
			if !yield(e) {
				return
			}
		}
	}
}

// Leaves returns the hashes of [Segment.All].
func (s *Segment) Leaves() [][32]byte {
	leaves := make([][32]byte, 0, s.Last-s.First+1)
	for e := range s.All() {
		leaves = append(leaves, e.Hash())
	}
	return leaves
}
