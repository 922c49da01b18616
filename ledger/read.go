package ledger

import (
	"context"
	"iter"
	"time"

	"jobledger/internal/storage/eventlog"
)

// A Filter selects events by JID, by Minion, and by After < Seq <= Through. The zero value
// selects all. JetStream sends a reader of one job nothing of any other.
//
// Without a JID, each sequence that the log has lost is yielded as a lost event.
// With one, a damaged segment that may hold the job is.
type Filter = eventlog.Filter

// Read yields the selected events in order, including all that were
// acknowledged before the iteration began, and then ends. It yields an error
// at most once, as its last step.
func (l *Log) Read(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.storage.Read(ctx, f)
}

// Follow is like [Log.Read], but goes on to yield events as they are appended,
// and outlasts outages of JetStream. It ends with an error: the context's,
// [ErrNewerFormat], or [ErrUnavailable] if the connection was closed or the log
// no longer holds the event that was yielded last.
func (l *Log) Follow(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.storage.Follow(ctx, f)
}

// FollowBatches is [Log.Follow] for a reader that wants speed. It decodes a few megabytes ahead on
// all cores, and calls prepare there with each event. It yields the events that are ready, in
// order, and never waits for more.
func (l *Log) FollowBatches(ctx context.Context, f Filter, prepare func(*Event)) iter.Seq2[[]Event, error] {
	return l.storage.FollowBatches(ctx, f, prepare)
}

// Event returns the event with the given sequence, which may be a lost one. It
// fails with [ErrNotFound] beyond the log's end.
func (l *Log) Event(ctx context.Context, seq uint64) (Event, error) { return l.storage.Event(ctx, seq) }

// Head returns the sequence of the last event. Every append acknowledged
// before the call began, by any server, is at or below it. If that cannot be
// made sure, Head fails with [ErrUnavailable].
func (l *Log) Head(ctx context.Context) (uint64, error) { return l.storage.Head(ctx) }

// SeqAt returns the sequence of the last event that was recorded by a time, or 0.
func (l *Log) SeqAt(ctx context.Context, at time.Time) (uint64, error) {
	return l.storage.SeqAt(ctx, at)
}
