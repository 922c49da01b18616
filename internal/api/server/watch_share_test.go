package server

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchersWaitOnlyWhileRecordsAreWritten(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newWatchShare()
		waited := func(ctx context.Context, want error) time.Duration {
			for range 1000 {
				s.spend(watchBurst)
			}
			began := time.Now()
			if err := s.await(ctx); !errors.Is(err, want) {
				t.Errorf("got %v", err)
			}
			return time.Since(began)
		}
		if d := waited(t.Context(), nil); d != 0 {
			t.Errorf("waited %s without a write", d)
		}
		end := s.beginWrite()
		limited, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		waited(limited, context.DeadlineExceeded)
		const write = 100 * time.Millisecond
		time.AfterFunc(write, end)
		if d := waited(t.Context(), nil); d < write || d > write+writesEnded+watchNap {
			t.Errorf("waited %s for a write of %s", d, write)
		}
	})
}
