package format

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxInflated is the largest body whose compression is only the stream's business.
const maxInflated = 1 << 20

// Inflate returns a message of the stream as the rest of the ledger knows it: with its
// body plain, unless that is large. So hashes cover what was written, and a segment is
// compressed as a whole, which gains what a fleet's returns have in common.
func Inflate(m Entry) Entry {
	if !Deflated(m) {
		return m
	}
	if data, err := decompress(m.Data, maxInflated); err == nil {
		m.Header, m.Data = maps.Clone(m.Header), data
		delete(m.Header, headerEncoding)
	}
	return m
}

// Deflated reports whether [Inflate] has anything to do.
func Deflated(m Entry) bool {
	return slices.Equal(m.Header[headerEncoding], []string{"zstd"}) && !m.PointsToObject()
}

// IsPlain reports whether each text of an event stands as it is in its message's data.
func IsPlain(m Entry) bool {
	return m.Header[HeaderFormat] != nil && m.Header[headerEncoding] == nil && !m.PointsToObject()
}

// decompress takes one frame that says its size, and gives it no more room than that.
func decompress(data []byte, limit uint64) ([]byte, error) {
	var frame zstd.Header
	if frame.Decode(data) != nil || !frame.HasFCS || frame.FrameContentSize > limit {
		return nil, errors.New("it does not say how large it is, or is too large")
	}
	const slack = 16 // lets the decoder copy in whole words
	return decompressor().DecodeAll(data, make([]byte, 0, frame.FrameContentSize+slack))
}

// Neither constructor fails with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithLowerEncoderMem(true), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody), zstd.WithDecodeAllCapLimit(true))
		return d
	})
)

// mayCompress tries samples of a large body first: compressing noise takes
// several times its size, and gains nothing.
func mayCompress(data []byte) bool {
	const samples, size = 16, 64 << 10
	if len(data) < 8*samples*size {
		return true
	}
	gained := 0
	for i := range samples {
		gained += size - len(compressor().EncodeAll(data[i*(len(data)/samples):][:size], nil))
	}
	return gained > samples*size/16
}

// Weight returns the most memory that a message's body takes once it is decoded.
func Weight(m Entry) int {
	packed := m.Get(headerEncoding) == "zstd"
	var frame zstd.Header
	switch {
	case m.PointsToObject() && !packed:
		p, _ := PointerOf(m)
		return p.Parts * PartSize
	case !packed:
		return len(m.Data)
	case !m.PointsToObject() && frame.Decode(m.Data) == nil && frame.HasFCS:
		return int(min(frame.FrameContentSize, maxBody))
	}
	return maxBody
}
