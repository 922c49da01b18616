package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
)

// comebackTime is how long a server that was there may stay away, or be overloaded.
const comebackTime = 30 * time.Second

// retry repeats attempt while another server, or the same a little later, may do better.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	var since time.Time // of the failures in a row
	var unavailable error
	for failures := 1; ; failures++ {
		began, turn := time.Now(), c.turn.Load()
		err := attempt()
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		dial, undialled := errors.AsType[dialError](err)
		failure, answered := errors.AsType[*api.Error](err)
		// An attempt that lasted, and broke off, had a server: the absence starts anew.
		if since.IsZero() || !undialled && !answered && time.Since(began) > time.Second {
			since, failures, unavailable = time.Now(), 1, nil
		}
		patience, delay := comebackTime, 20*time.Millisecond
		switch {
		case undialled:
			err = cmp.Or(unavailable, dial.error)
			if unavailable != nil || !c.comesBack.Load() {
				patience = 0
			}
		case answered && failure.Kind == api.Overloaded:
			delay = time.Second/2 + rand.N(time.Second) // around its Retry-After
		case answered && failure.Kind == api.NotReady && (c.WaitUntil.IsZero() || began.Before(c.WaitUntil)):
			since, delay = time.Now(), time.Second // the view is on its way, however long that is
			if c.OnWait != nil && failures >= len(c.servers) {
				c.OnWait(failure)
			}
		case answered && failure.Kind == api.Unavailable:
			patience, unavailable = 0, err // each server gets one turn, in which it waits for a leader
		case answered && failure.Kind != api.Stopping, !answered && !brokeOff(err):
			return err
		}
		c.turn.CompareAndSwap(turn, turn+1)
		if failures >= len(c.servers) && (time.Since(since) >= patience || !pause.For(ctx, delay)) {
			return err
		}
	}
}

func brokeOff(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	// net/http does not export the error for a connection closed before use.
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "server closed idle connection")
}
