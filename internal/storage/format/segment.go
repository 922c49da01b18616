package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sort"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// docs/reference/format.md describes the bytes.
const (
	magic = "LEDGERSEG"
	// Only a segment with a redacted entry has the newer format, so that the others stay readable by older versions.
	plainFormat, segmentFormat = 1, 2

	// A segment is full at either of these. One job in it costs reading it all.
	fullBytes = 8 << 20
	fullSpan  = 1 << 20
	// maxBytes allows for a last entry of NATS's largest size.
	maxBytes = fullBytes + 65<<20
)

// ErrNewer reports a segment of a format that this version does not read.
var ErrNewer = errors.New("it has a newer format")

// Neither constructor fails with these options.
var (
	segmentCompressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
		return e
	})
	segmentDecompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBytes))
		return d
	})
)

// A Segment is the entries of the sequences First to Last. It lacks the lost ones.
type Segment struct {
	First, Last uint64
	raw         []byte
	places      []place
	redacted    bool
}

type place struct {
	seq    uint64
	offset int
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
	s.places = append(s.places, place{e.Seq, len(s.raw)})
	b := binary.AppendUvarint(s.raw, e.Seq-s.First)
	b = appendText(binary.AppendVarint(b, e.Recorded.UnixNano()), e.Subject)
	if e.Stub == nil {
		if e.Replaces == nil {
			b = append(b, 0)
		} else { // like a stub whose digest is empty
			b, s.redacted = appendText(append(binary.AppendUvarint(b, e.Replaces.By), 0), e.Replaces.Digest[:]), true
		}
		s.raw = appendText(appendHeader(b, e.Header), e.Data)
		return
	}
	b = appendText(binary.AppendUvarint(b, e.Stub.By), e.Stub.Digest[:])
	s.raw = binary.AppendVarint(b, e.Stub.Occurred.UnixMicro())
}

// Full reports whether the next entry belongs in another segment.
func (s *Segment) Full() bool { return len(s.raw) >= fullBytes || s.Last-s.First+1 >= fullSpan }

// Len returns the number of entries.
func (s *Segment) Len() int { return len(s.places) }

// Search returns the index of the first entry at or after a sequence.
func (s *Segment) Search(seq uint64) int {
	return sort.Search(len(s.places), func(i int) bool { return s.places[i].seq >= seq })
}

// Subject returns the subject of an entry, at less cost than [Segment.At].
func (s *Segment) Subject(i int) []byte {
	r := reader{rest: s.raw[s.places[i].offset:]}
	r.unsigned()
	r.signed()
	return r.text()
}

// At returns an entry. Its Data is a copy, or it would keep the whole segment in memory.
func (s *Segment) At(i int) Entry {
	r := reader{rest: s.raw[s.places[i].offset:]}
	return r.entry(s.First, true)
}

// Leaves returns the hash of each sequence from First to Last, lost or not.
func (s *Segment) Leaves() [][32]byte {
	leaves := make([][32]byte, 0, s.Last-s.First+1)
	for i, seq := 0, s.First; seq <= s.Last; seq++ {
		e := Entry{Seq: seq, Lost: "lost"}
		if i < len(s.places) && s.places[i].seq == seq {
			e, i = s.At(i), i+1
		}
		leaves = append(leaves, e.Hash())
	}
	return leaves
}

// Encode returns the segment as it is stored.
func (s *Segment) Encode() []byte {
	version := byte(plainFormat)
	if s.redacted {
		version = segmentFormat
	}
	head := binary.AppendUvarint(binary.AppendUvarint(append([]byte(magic), version), s.First), s.Last)
	return segmentCompressor().EncodeAll(s.raw, head)
}

// DecodeSegment is the inverse of [Segment.Encode], and is safe on any bytes.
func DecodeSegment(stored []byte) (*Segment, error) {
	rest, ok := bytes.CutPrefix(stored, []byte(magic))
	if !ok || len(rest) == 0 || rest[0] == 0 {
		return nil, errors.New("it is not a segment")
	} else if rest[0] > segmentFormat {
		return nil, fmt.Errorf("%w, %d, and this version reads %d", ErrNewer, rest[0], segmentFormat)
	}
	r := reader{rest: rest[1:]}
	s := &Segment{First: r.unsigned(), Last: r.unsigned(), redacted: rest[0] > plainFormat}
	if r.bad || s.First == 0 || s.Last < s.First || s.Last-s.First >= fullSpan || s.Last > 1<<62 {
		return nil, errors.New("its range of sequences is malformed")
	}
	var err error
	if s.raw, err = segmentDecompressor().DecodeAll(r.rest, nil); err != nil {
		return nil, fmt.Errorf("decompress it: %w", err)
	}
	for r, last := (reader{rest: s.raw}), s.First-1; len(r.rest) > 0; {
		offset := len(s.raw) - len(r.rest)
		seq := r.entry(s.First, false).Seq
		if r.bad || seq <= last || seq > s.Last {
			return nil, fmt.Errorf("the entry after %d is malformed", last)
		}
		s.places, last = append(s.places, place{seq, offset}), seq
	}
	return s, nil
}

// A reader gives zeros once it has met anything bad.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) skip(n int) {
	if n <= 0 {
		r.rest, r.bad = nil, true
		return
	}
	r.rest = r.rest[n:]
}

func (r *reader) unsigned() uint64 {
	v, n := binary.Uvarint(r.rest)
	r.skip(n)
	return v
}

func (r *reader) signed() int64 {
	v, n := binary.Varint(r.rest)
	r.skip(n)
	return v
}

// count reads the number of things that each take at least a byte.
func (r *reader) count() int {
	n := r.unsigned()
	if n > uint64(len(r.rest)) {
		r.skip(0)
		return 0
	}
	return int(n)
}

func (r *reader) text() []byte {
	n := r.count()
	text := r.rest[:n:n]
	r.rest = r.rest[n:]
	return text
}

func (r *reader) digest() (digest [32]byte) {
	if text := r.text(); copy(digest[:], text) != len(text) || len(text) != len(digest) {
		r.skip(0)
	}
	return digest
}

// entry reads an entry. Unless it is wanted whole, only Seq is set.
func (r *reader) entry(first uint64, whole bool) Entry {
	e := Entry{Seq: first + r.unsigned(), Recorded: time.Unix(0, r.signed()).UTC()}
	if subject := r.text(); whole {
		e.Subject = string(subject)
	}
	switch by := r.unsigned(); {
	case by == 0:
	case bytes.HasPrefix(r.rest, []byte{0}):
		r.skip(1)
		e.Replaces = &Replaced{Digest: r.digest(), By: by}
	default:
		e.Stub = &Stub{Digest: r.digest(), By: by, Occurred: time.UnixMicro(r.signed()).UTC()}
		return e
	}
	for range r.count() {
		name := r.text()
		var values []string
		for range r.count() {
			if value := r.text(); whole {
				values = append(values, string(value))
			}
		}
		if whole && e.Header == nil {
			e.Header = map[string][]string{}
		}
		if whole {
			e.Header[string(name)] = values
		}
	}
	if data := r.text(); whole {
		e.Data = bytes.Clone(data)
	}
	return e
}
