package eventlog

import (
	"context"

	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// gone is why an event that no replica has is lost.
const gone = "gone from the log"

// A scan reads the stream at sequences that it is told. It fails with
// [archive.ErrChanged] at one that has been archived.
type scan struct {
	*streams.Reader
	log *Log
}

func (l *Log) scan(filter string, start, expected uint64, headersOnly bool) scan {
	sel := streams.Selection{Filter: filter, Start: start, HeadersOnly: headersOnly}
	return scan{l.stream.Reader(sel, expected, streams.Rules{Sound: sound, Removed: l.checkLive}), l}
}

// checkLive fails with [archive.ErrChanged] if a sequence is in the archive.
func (l *Log) checkLive(ctx context.Context, seq uint64) error {
	m, err := l.readableManifest(ctx)
	if err == nil && m.Through() >= seq {
		return archive.ErrChanged
	}
	return err
}

// batch returns the message at the sequence wanted(0), and the following ones that are
// at hand. They are not inflated. The sequence 0 is none.
func (s scan) batch(ctx context.Context, wanted func(i int) uint64) (batch []format.Entry, _ error) {
	for seq := wanted(0); seq != 0 && (batch == nil || s.Ready(seq)); seq = wanted(len(batch)) {
		m, err := s.Get(ctx, seq)
		switch {
		case err != nil:
			return batch, err
		case m == nil:
			s.log.damage.lose(seq)
			batch = append(batch, format.Entry{Seq: seq, Lost: gone})
		default:
			batch = append(batch, stored(m))
		}
	}
	return batch, nil
}

func stored(m *streams.Msg) format.Entry {
	return format.Entry{Seq: m.Sequence, Recorded: m.Time.UTC(), Subject: m.Subject, Header: m.Header, Data: m.Data}
}

func sound(m *streams.Msg) bool { return format.Sound(stored(m)) }
