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

// A lot is small messages that one goroutine decodes. Its error follows its events.
type lot struct {
	messages []format.Entry
	weight   int
	events   []event.Event
	err      error
	done     sync.WaitGroup
}

const (
	// A lot is full at lotBytes, to which each message adds its body and lotItem.
	lotBytes, lotItem = 128 << 10, 2 << 10
	mostLots          = 8
)

func (t *lot) decode(ctx context.Context, l *Log) {
	t.events = make([]event.Event, 0, len(t.messages))
	for _, m := range t.messages {
		e, err := l.Decode(ctx, m)
		if err != nil {
			t.err = err
			return
		}
		t.events = append(t.events, e)
	}
}

// decodedAhead is [Log.decoded] on several cores, for a walk that never waits for new messages.
// A large message is decoded only in its turn, since its memory has to be asked for.
func (l *Log) decodedAhead(ctx context.Context, messages iter.Seq2[format.Entry, error]) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		open, begun := &lot{}, []*lot{}
		defer func() {
			for _, t := range begun {
				t.done.Wait()
			}
		}()
		// yieldUntil hands on the oldest lots, until so many are left.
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
			open.decode(ctx, l)
			open, begun = &lot{}, append(begun, open)
			return yieldUntil(0)
		}
		for m, err := range messages {
			more := true
			switch weight := format.Weight(m); {
			case err != nil:
				_ = yieldAll() && yield(event.Event{}, err)
				return
			case weight > budget.Small:
				more = yieldAll() && l.yieldDecoded(ctx, m, false, yield)
			default:
				open.messages, open.weight = append(open.messages, m), open.weight+weight+lotItem
			}
			if full := open; full.weight >= lotBytes {
				full.done.Go(func() { full.decode(ctx, l) })
				open, begun = &lot{}, append(begun, full)
				more = yieldUntil(min(runtime.GOMAXPROCS(0)+1, mostLots))
			}
			if !more {
				return
			}
		}
		yieldAll()
	}
}
