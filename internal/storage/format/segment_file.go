package format

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// docs/reference/format.md describes the bytes.
const (
	magic         = "LEDGERSEG"
	segmentFormat = 2

	// These allow for a full segment that then takes in a whole one of format 1, whose
	// last entry may have NATS's largest size.
	maxColumns = 128 << 20
	maxBodies  = 4 * fullBodies
)

// ErrNewer reports a segment of a format that this version does not read.
var ErrNewer = errors.New("it has a newer format")

// Neither constructor fails with these options.
var (
	segmentCompressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithWindowSize(fullColumns))
		return e
	})
	segmentDecompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxColumns))
		return d
	})
)

// Encode returns the segment as it is stored.
func (s *Segment) Encode() []byte {
	var index []byte
	last := place{seq: s.First - 1}
	for _, p := range s.places {
		index = binary.AppendUvarint(index, p.seq-last.seq-1)
		index = binary.AppendVarint(index, p.recorded-last.recorded)
		index = binary.AppendUvarint(index, uint64(p.size))
		for i, end := range p.ends {
			index = binary.AppendUvarint(index, uint64(end-last.ends[i]))
		}
		last = p
	}
	stored := binary.AppendUvarint(binary.AppendUvarint(append([]byte(magic), segmentFormat), s.First), s.Last)
	for _, part := range append([][]byte{index, s.skeletons.all}, s.columns[:]...) {
		stored = appendText(stored, segmentCompressor().EncodeAll(part, nil))
	}
	return stored
}

// DecodeSegment is the inverse of [Segment.Encode], and is safe on any bytes. It reads format 1 too.
func DecodeSegment(stored []byte) (*Segment, error) {
	rest, ok := bytes.CutPrefix(stored, []byte(magic))
	if !ok || len(rest) == 0 || rest[0] == 0 {
		return nil, errors.New("it is not a segment")
	} else if rest[0] > segmentFormat {
		return nil, fmt.Errorf("%w, %d, and this version reads %d", ErrNewer, rest[0], segmentFormat)
	}
	r := reader{rest: rest[1:]}
	s := &Segment{First: r.unsigned(), Last: r.unsigned(), outdated: rest[0] < segmentFormat}
	if r.bad || s.First == 0 || s.Last < s.First || !s.CanReach(s.Last) || s.Last > 1<<62 {
		return nil, errors.New("its range of sequences is malformed")
	}
	read := s.readColumns
	if s.outdated {
		read = s.readFormat1
	}
	if err := read(r); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Segment) readColumns(r reader) (err error) {
	var index reader
	parts := []*[]byte{&index.rest, &s.skeletons.all}
	for i := range s.columns {
		parts = append(parts, &s.columns[i])
	}
	size := 0
	for _, part := range parts {
		if *part, err = segmentDecompressor().DecodeAll(r.text(), nil); err != nil {
			return fmt.Errorf("decompress it: %w", err)
		}
		size += len(*part)
		if size > maxColumns {
			return errors.New("it is too large")
		}
	}
	if r.bad || len(r.rest) > 0 || !s.skeletons.list() {
		return errors.New("its columns are malformed")
	}
	return s.readIndex(index)
}

func (s *Segment) readIndex(r reader) error {
	for p := (place{seq: s.First - 1}); len(r.rest) > 0; {
		last, skipped := p.seq, r.unsigned()
		p.seq, p.recorded = last+1+skipped, p.recorded+r.signed()
		size := r.unsigned()
		fits := skipped < s.Last-last && size <= min(maxColumns, uint64(maxBodies-s.bodies))
		for i, column := range s.columns {
			n := r.unsigned()
			fits = fits && n <= uint64(len(column))-uint64(p.ends[i])
			p.ends[i] += uint32(n)
		}
		if r.bad || !fits {
			return fmt.Errorf("the entry after %d is malformed", last)
		}
		p.size = uint32(size)
		s.places, s.bodies = append(s.places, p), s.bodies+int(size)
	}
	return nil
}

func (s *Segment) readFormat1(r reader) (err error) {
	if r.rest, err = segmentDecompressor().DecodeAll(r.rest, nil); err != nil {
		return fmt.Errorf("decompress it: %w", err)
	}
	end := s.Last
	for s.Last = s.First - 1; len(r.rest) > 0; {
		e := Entry{Seq: s.First + r.unsigned(), Recorded: time.Unix(0, r.signed()).UTC(), Subject: string(r.text())}
		if by := r.unsigned(); by == 0 {
			e.Header, e.Data = r.header(), r.text()
		} else if r.count() == sha256.Size {
			e.Stub = &Stub{Digest: [sha256.Size]byte(r.take(sha256.Size)), By: by, Occurred: time.UnixMicro(r.signed()).UTC()}
		} else {
			r.skip(0)
		}
		if r.bad || e.Seq <= s.Last || e.Seq > end {
			return fmt.Errorf("the entry after %d is malformed", s.Last)
		}
		s.Add(e)
	}
	s.Last, s.skeletons.numbers = end, nil
	return nil
}
