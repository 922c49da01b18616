package eventlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/errs"
	"jobledger/internal/pause"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

func checkFormat(info *jetstream.StreamInfo) error {
	if n, _ := strconv.Atoi(info.Config.Metadata[formatKey]); n > format.Version {
		return fmt.Errorf("stream %s has format %d and this version reads %d: %w", streamName, n, format.Version, errs.ErrNewerFormat)
	}
	return nil
}

// Head returns the sequence of the last event. Every append acknowledged
// before the call began, by any server, is at or below it. If that cannot be
// made sure, Head fails with [errs.ErrUnavailable].
func (l *Log) Head(ctx context.Context) (uint64, error) {
	if l.backup != nil {
		m, err := l.manifest(ctx)
		return m.Through(), err
	}
	info, err := l.info(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// All that a log remembers is of its own stream, and would do harm in another.
var errReplaced = fmt.Errorf("%w: the stream %s has been made anew since this server opened it: restart the server", errs.ErrUnavailable, streamName)

// info returns a state of the stream that has every append acknowledged before the call.
func (l *Log) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	return l.state(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) { return freshState(l.stream, ctx) })
}

// freshState is a variable for faulty.go alone.
var freshState = (*streams.Stream).State

// peek returns a state that may be old.
func (l *Log) peek(ctx context.Context) (*jetstream.StreamInfo, error) {
	return l.state(ctx, l.stream.Peek)
}

// roughHead is for followers, who will ask again. It is not below any head that was given out.
func (l *Log) roughHead(ctx context.Context) (uint64, error) {
	info, err := l.peek(ctx)
	if err != nil {
		return 0, err
	}
	return max(info.State.LastSeq, l.stream.Reached()), nil
}

func (l *Log) count(ctx context.Context, filter string, reaching uint64) (c streams.Count, _ error) {
	_, err := l.state(ctx, func(ctx context.Context) (_ *jetstream.StreamInfo, err error) {
		c, err = l.stream.Count(ctx, filter, reaching)
		return c.Info, err
	})
	return c, err
}

// state makes sure that an answer is about the stream that was opened.
func (l *Log) state(ctx context.Context, ask func(context.Context) (*jetstream.StreamInfo, error)) (*jetstream.StreamInfo, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	connected := func(err error) bool { return !errors.Is(err, nats.ErrConnectionClosed) }
	info, err := pause.Retry(limited, connected, func() (*jetstream.StreamInfo, error) { return ask(limited) })
	if err != nil {
		return nil, unavailable(ctx, "find the head of the log", err)
	} else if info.Config.Metadata[idKey] != l.ID() {
		return nil, errReplaced
	}
	return info, checkFormat(info)
}
