package eventlog

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"jobledger/internal/event"
	"jobledger/internal/storage/format"
)

const (
	// aheadBytes bounds the weight of the events that are read and not yet handed on. A heavier one is held alone.
	aheadBytes = 4 << 20
	// eventWeight is what an event is taken to weigh beside its body.
	eventWeight = 2 << 10
	// One goroutine decodes about taskBytes at a time, and a batch ends at about batchBytes.
	taskBytes, batchBytes = aheadBytes / 16, aheadBytes / 4
)

// FollowBatches is [Log.Follow] for a reader that wants speed. It decodes ahead on all cores, and calls
// prepare there with each event. It yields the events that are ready, and never waits for more.
func (l *Log) FollowBatches(ctx context.Context, f Filter, prepare func(*event.Event)) iter.Seq2[[]event.Event, error] {
	return func(yield func([]event.Event, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// The room bounds both channels, so no send on them waits.
		const most = aheadBytes/eventWeight + 1
		room, read, tasks := semaphore.NewWeighted(aheadBytes), make(chan weighed, most), make(chan *task, most)
		running.Go(func() { l.readAhead(ctx, f, room, read) })
		running.Go(func() {
			defer close(tasks)
			cores := make(chan struct{}, runtime.GOMAXPROCS(0))
			for first := range read {
				cores <- struct{}{}
				t := gather(first, read)
				t.done.Add(1)
				tasks <- t
				running.Go(func() {
					t.decode(ctx, l.decodePatiently, prepare)
					t.done.Done()
					<-cores
				})
			}
		})
		for batch := range tasks {
			batch.done.Wait()
			for batch.err == nil && batch.weight < batchBytes && len(tasks) > 0 {
				t := <-tasks
				t.done.Wait()
				batch.events, batch.weight, batch.err = append(batch.events, t.events...), batch.weight+t.weight, t.err
			}
			if len(batch.events) > 0 && !yield(batch.events, nil) {
				return
			} else if batch.err != nil {
				yield(nil, batch.err)
				return
			}
			batch.events = nil
			room.Release(batch.weight)
		}
	}
}

// weighed is a message with the room that it holds, or else why there are no more.
type weighed struct {
	format.Entry
	weight int64
	err    error
}

func (l *Log) readAhead(ctx context.Context, f Filter, room *semaphore.Weighted, read chan<- weighed) {
	defer close(read)
	for m, err := range l.walk(ctx, f, true) {
		weight := int64(eventWeight + min(max(format.Weight(m), 0), aheadBytes-eventWeight))
		if err == nil {
			err = room.Acquire(ctx, weight)
		}
		if err != nil {
			read <- weighed{err: err}
			return
		}
		read <- weighed{m, weight, nil}
	}
}

// gather makes a task of a message and those that are waiting behind it.
func gather(m weighed, read <-chan weighed) *task {
	t := &task{messages: make([]format.Entry, 0, 1+min(len(read), taskBytes/eventWeight))}
	for ; m.err == nil; m = <-read {
		t.messages, t.weight = append(t.messages, m.Entry), t.weight+m.weight
		if t.weight >= taskBytes || len(read) == 0 {
			break
		}
	}
	t.err = m.err
	return t
}
