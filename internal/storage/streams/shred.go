package streams

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

func bySequence(a, b *Msg) int { return cmp.Compare(a.Sequence, b.Sequence) }

// Shred overwrites and removes the messages that match filter. A purge alone would
// leave their bytes in a file that others still use.
func (s *Stream) Shred(ctx context.Context, filter string, through uint64) error {
	err := s.shredAll(ctx, filter, through)
	if _, refused := errors.AsType[*jetstream.APIError](err); refused && !Transient(err) {
		s.suspectLeader(ctx) // it cannot read its own files
	}
	return err
}

func (s *Stream) shredAll(ctx context.Context, filter string, through uint64) error {
	info, err := s.State(ctx)
	if err != nil {
		return err
	}
	through = min(through, info.State.LastSeq)
	// A round that meets less than was counted has read a replica that is behind or damaged.
	for range 3 {
		count, err := s.Count(ctx, filter, through)
		if err != nil {
			return err
		}
		if whole, err := s.shredRound(ctx, filter, through, count.Messages); err != nil {
			return err
		} else if whole {
			break
		}
	}
	// Each replica purges by its own index, so none keeps what the leader has lost.
	return s.PurgeThrough(ctx, through, jetstream.WithPurgeSubject(filter))
}

func (s *Stream) shredRound(ctx context.Context, filter string, through, expected uint64) (whole bool, _ error) {
	consumer := s.Consume(Selection{Filter: filter, HeadersOnly: true}, expected)
	defer consumer.Close()
	for met := uint64(0); met < expected; {
		batch, err := consumer.Next(ctx)
		if len(batch) == 0 {
			return false, err
		}
		for _, m := range batch {
			if m.Sequence > through {
				return true, nil
			} else if err := s.shred(ctx, m.Sequence); err != nil {
				return false, err
			}
			met++
		}
	}
	return true, nil
}

func (s *Stream) shred(ctx context.Context, seq uint64) error {
	err := s.SecureDeleteMsg(ctx, seq)
	if err == nil {
		return nil
	} else if _, again := s.GetMsg(ctx, seq); Denied(again) { // another server has been quicker
		return nil
	}
	return err
}
