package ledger

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxInflated is the largest body whose compression is only the stream's business.
const maxInflated = 1 << 20

// inflated returns a message of the stream as the rest of the ledger knows it: with its
// body plain, unless that is large. So hashes cover what was written, and a segment is
// compressed as a whole, which gains what a fleet's returns have in common.
func inflated(m message) message {
	if !deflated(m) {
		return m
	}
	if data, err := decompress(m.Data, maxInflated); err == nil {
		m.Header, m.Data = maps.Clone(m.Header), data
		delete(m.Header, headerEncoding)
	}
	return m
}

func deflated(m message) bool {
	return slices.Equal(m.Header[headerEncoding], []string{"zstd"}) && !m.PointsToObject()
}

// inflating yields messages inflated. That takes as long as decoding them, so it is
// done beside the caller, a few ahead. The batch is the caller's again at the end.
func inflating(batch []message) iter.Seq[message] {
	if !slices.ContainsFunc(batch, deflated) {
		return slices.Values(batch)
	}
	return func(yield func(message) bool) {
		ready, enough := make(chan message, 4), make(chan struct{})
		var worker sync.WaitGroup
		defer worker.Wait()
		defer close(enough)
		worker.Go(func() {
			for _, m := range batch {
				select {
				case ready <- inflated(m):
				case <-enough:
					return
				}
			}
		})
		for range batch {
			if !yield(<-ready) {
				return
			}
		}
	}
}

// decompress takes one frame that says its size, and gives it no more room than that.
func decompress(data []byte, limit uint64) ([]byte, error) {
	var frame zstd.Header
	if frame.Decode(data) != nil || !frame.HasFCS || frame.FrameContentSize > limit {
		return nil, errors.New("it does not say how large it is, or is too large")
	}
	return decompressor().DecodeAll(data, make([]byte, 0, frame.FrameContentSize))
}
