package eventlog

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"jobledger/internal/budget"
	"jobledger/internal/event"
	"jobledger/internal/storage/format"
)

// A task is messages that one goroutine decodes. Its error follows its events.
type task struct {
	messages []format.Entry
	weight   int64
	events   []event.Event
	err      error
	done     sync.WaitGroup
}

// decode calls prepare, unless that is nil, with each event.
func (t *task) decode(ctx context.Context, decode decoder, prepare func(*event.Event)) {
	messages := t.messages
	t.messages, t.events = nil, make([]event.Event, 0, len(messages))
	for _, m := range messages {
		e, err := decode(ctx, m)
		if err != nil {
			t.err = err
			return
		}
		t.events = append(t.events, e)
		if prepare != nil {
			prepare(&t.events[len(t.events)-1])
		}
	}
}

// A task of [Log.decodedAhead] is full at readTaskBytes, and it begins at most mostTasks ahead.
const readTaskBytes, mostTasks = 128 << 10, 8

// decodedAhead is [decoded] on several cores, for a walk that never waits for new messages.
// Unlike [Log.FollowBatches] it serves requests: a small job takes no goroutine, and a large
// message is decoded only in its turn, since its memory has to be asked for.
func (l *Log) decodedAhead(ctx context.Context, messages iter.Seq2[format.Entry, error]) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		open, begun := &task{}, []*task{}
		defer func() {
			for _, t := range begun {
				t.done.Wait()
			}
		}()
		// yieldUntil hands on the oldest tasks, until so many are left.
		yieldUntil := func(left int) bool {
			for ; len(begun) > left; begun = begun[1:] {
				t := begun[0]
				t.done.Wait()
				for _, e := range t.events {
					if !yield(e, nil) {
						return false
					}
				}
				if t.err != nil {
					yield(event.Event{}, t.err)
					return false
				}
				begun[0] = nil
			}
			return true
		}
		yieldAll := func() bool {
			open.decode(ctx, l.Decode, nil)
			open, begun = &task{}, append(begun, open)
			return yieldUntil(0)
		}
		for m, err := range messages {
			more := true
			switch weight := format.Weight(m); {
			case err != nil:
				_ = yieldAll() && yield(event.Event{}, err)
				return
			case weight > budget.Small:
				more = yieldAll() && yieldDecoded(ctx, m, l.Decode, yield)
			default:
				open.messages, open.weight = append(open.messages, m), open.weight+int64(weight)+eventWeight
			}
			if full := open; full.weight >= readTaskBytes {
				full.done.Go(func() { full.decode(ctx, l.Decode, nil) })
				open, begun = &task{}, append(begun, full)
				more = yieldUntil(min(runtime.GOMAXPROCS(0)+1, mostTasks))
			}
			if !more {
				return
			}
		}
		yieldAll()
	}
}
