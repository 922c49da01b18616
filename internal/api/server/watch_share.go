package server

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"jobledger/internal/pause"
)

// A watchShare holds all watchers together to a part of the processor while records are being
// written. Sending a return to fifty of them costs more than storing it, and they can catch up later.
type watchShare struct {
	// work counts nanoseconds.
	work      *rate.Limiter
	began     time.Time
	writes    atomic.Int64 // under way
	lastWrite atomic.Int64 // when it ended, since began
}

const (
	// Watchers get one core in watchPart, and may use watchBurst at once.
	watchPart  = 10
	watchBurst = 50 * time.Millisecond
	// Watchers may go at any speed once no write has been under way for writesEnded. Those who
	// are waiting look for that every watchNap.
	writesEnded, watchNap = 3 * time.Millisecond, 20 * time.Millisecond
)

func newWatchShare() *watchShare {
	perSecond := time.Duration(runtime.GOMAXPROCS(0)) * time.Second / watchPart
	return &watchShare{work: rate.NewLimiter(rate.Limit(perSecond), int(watchBurst)), began: time.Now().Add(-writesEnded)}
}

func (s *watchShare) beginWrite() (end func()) {
	s.writes.Add(1)
	return func() {
		s.lastWrite.Store(int64(time.Since(s.began)))
		s.writes.Add(-1)
	}
}

func (s *watchShare) writing() bool {
	return s.writes.Load() > 0 || time.Since(s.began)-time.Duration(s.lastWrite.Load()) < writesEnded
}

func (s *watchShare) spend(work time.Duration) {
	if s.writing() {
		s.work.ReserveN(time.Now(), int(min(work, watchBurst)))
	}
}

func (s *watchShare) spendSince(began time.Time) { s.spend(time.Since(began)) }

// These steps also wait for NATS or for a client, so their work is estimated from the size of an event.

func (s *watchShare) spendOnReading(size int)  { s.spend(30*time.Microsecond + time.Duration(5*size)) }
func (s *watchShare) spendOnEncoding(size int) { s.spend(10*time.Microsecond + time.Duration(8*size)) }
func (s *watchShare) spendOnSending(size int)  { s.spend(10*time.Microsecond + time.Duration(size/2)) }

// await returns when the work so far is paid for, or the writes have ended. Callers take their
// turns in the order in which they came, which keeps watchers of one speed together.
func (s *watchShare) await(ctx context.Context) error {
	if !s.writing() {
		return ctx.Err()
	}
	turn := time.Now().Add(s.work.ReserveN(time.Now(), 1).Delay())
	for s.writing() && time.Now().Before(turn) {
		if !pause.For(ctx, min(time.Until(turn), watchNap)) {
			break
		}
	}
	return ctx.Err()
}
