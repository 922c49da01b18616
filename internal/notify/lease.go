package notify

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"jobledger/internal/pause"
	"jobledger/internal/storage/streams"
)

// leaseKey is followed by a receiver's name. Its value is the holder as a JSON string, which is empty for none.
const leaseKey = "lease."

// A holder writes the key again and again. Another takes it after seeing it unchanged for the whole
// term, and by then the holder has given up. Each goes by its own clock, so those need not agree.
const (
	renewEvery = 2 * time.Second
	holdFor    = 8 * time.Second
	term       = 10 * time.Second
)

var errLeaseLost = errors.New("this server has lost its turn to send")

// A lease lets one of several servers send to a receiver.
type lease struct {
	bucket      *streams.Bucket
	key, holder string
}

func (l lease) read(ctx context.Context) (holder string, revision uint64, _ error) {
	value, revision, err := l.bucket.Read(ctx, l.key)
	_ = json.Unmarshal(value, &holder) // anything else is nobody
	return holder, revision, err
}

// write reports whether it has replaced a revision.
func (l lease) write(ctx context.Context, holder string, revision uint64) bool {
	value, _ := json.Marshal(holder) // always encodes
	won, _ := l.bucket.Swap(ctx, l.key, value, revision)
	return won
}

// acquire waits for the lease, and calls meanwhile now and then. It returns false if ctx ends first.
func (l lease) acquire(ctx context.Context, meanwhile func()) bool {
	var seen uint64
	var since time.Time
	for wait := time.Duration(0); pause.For(ctx, wait); wait = time.Second {
		limited, cancel := context.WithTimeout(ctx, renewEvery)
		holder, revision, err := l.read(limited)
		if err != nil || revision != seen || since.IsZero() {
			seen, since = revision, time.Now() // nor could the holder write in an outage
		}
		won := err == nil && (holder == "" || holder == l.holder || time.Since(since) >= term) && l.write(limited, l.holder, revision)
		cancel()
		if won {
			return true
		}
		meanwhile()
	}
	return false
}

// hold does some work under a lease that has just been acquired, and gives that up afterwards.
func (l lease) hold(ctx context.Context, work func(context.Context)) {
	held, lose := context.WithCancelCause(ctx)
	expiry := time.AfterFunc(holdFor-renewEvery, func() { lose(errLeaseLost) })
	defer expiry.Stop()
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		for wait := renewEvery; pause.For(held, wait); {
			began := time.Now()
			wait = renewEvery / 4
			if l.pass(held, l.holder) {
				expiry.Reset(holdFor - time.Since(began))
				wait = renewEvery
			}
		}
	}()
	work(held)
	lose(nil)
	<-renewing
	l.pass(context.WithoutCancel(ctx), "")
}

// pass writes the next holder, if this server still is the present one.
func (l lease) pass(ctx context.Context, next string) bool {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	holder, revision, err := l.read(ctx)
	return err == nil && holder == l.holder && l.write(ctx, next, revision)
}
