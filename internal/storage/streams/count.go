package streams

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
)

// A Count is how many messages match a filter, by a leader's index of subjects. That
// counts a message which it can no longer read.
type Count struct {
	// Info is the state just before they were counted, so Messages may include later ones.
	Info               *jetstream.StreamInfo
	Subjects, Messages uint64
	// Partial is true if there were too many subjects to list, and Messages counts only the first of each.
	Partial bool
}

// maxNames bounds a list of subjects to what a leaf node lets through.
const maxNames = 4096

// Count asks until it hears from a leader whose stream reaches a sequence. With the
// last sequence of a [Stream.State], the count is as fresh as that.
func (s *Stream) Count(ctx context.Context, filter string, reaching uint64) (Count, error) {
	for {
		info, err := s.infoWith(ctx, map[string]any{"subjects_filter": filter, "offset": math.MaxInt32})
		// Where any subject has several messages, it takes the names to count those.
		if err == nil && info.State.Msgs > info.State.NumSubjects && info.Total > 0 && info.Total <= maxNames {
			info, err = s.infoWith(ctx, map[string]any{"subjects_filter": filter})
		}
		switch {
		case err != nil:
			return Count{}, err
		case info.State.LastSeq >= reaching || !s.Replicated():
			return info.count(), nil
		case !pause.For(ctx, 10*time.Millisecond):
			return Count{}, fmt.Errorf("stream %s: %w", s.Name(), ErrNoMajority)
		}
	}
}

// Holes returns the sequences within its stream that the leader knows it lacks.
func (s *Stream) Holes(ctx context.Context) ([]uint64, error) {
	info, err := s.infoWith(ctx, map[string]any{"deleted_details": true})
	if err != nil {
		return nil, err
	}
	return info.State.Deleted, nil
}

// A filteredInfo has the number of subjects that match, and their names from an offset on.
type filteredInfo struct {
	jetstream.StreamInfo
	Total uint64
	Error *jetstream.APIError
}

func (f *filteredInfo) count() Count {
	c := Count{Info: &f.StreamInfo, Subjects: f.Total, Messages: f.Total}
	c.Partial = f.State.Msgs > f.State.NumSubjects && f.Total > uint64(len(f.State.Subjects))
	for _, n := range f.State.Subjects {
		c.Messages += n - 1
	}
	return c
}

func (s *Stream) infoWith(ctx context.Context, options map[string]any) (*filteredInfo, error) {
	request, _ := json.Marshal(options) // always encodes
	return Ask(ctx, s.js, func(ctx context.Context) (*filteredInfo, error) {
		return parseFiltered(s.js.Conn().RequestWithContext(ctx, s.api("STREAM.INFO"), request))
	})
}

func parseFiltered(reply *nats.Msg, err error) (*filteredInfo, error) {
	if err != nil {
		return nil, err
	}
	var answer filteredInfo
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return nil, err
	} else if answer.Error != nil {
		return nil, answer.Error
	}
	return &answer, nil
}

func parseInfo(reply *nats.Msg, err error) (*jetstream.StreamInfo, error) {
	answer, err := parseFiltered(reply, err)
	if err != nil {
		return nil, err
	}
	return &answer.StreamInfo, nil
}

// Subjects returns those of a leader that has every write which was acknowledged before the call.
func (s *Stream) Subjects(ctx context.Context) (map[string]uint64, error) {
	fresh, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	info, err := Ask(ctx, s.js, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		handle, err := s.js.Stream(ctx, s.Name()) // Info is not safe on a shared handle
		if err != nil {
			return nil, err
		}
		info, err := handle.Info(ctx, jetstream.WithSubjectFilter(">"))
		if err == nil && info.State.LastSeq < fresh.State.LastSeq {
			err = ErrNoMajority
		}
		return info, err
	})
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}
