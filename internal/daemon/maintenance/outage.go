package maintenance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// An election takes up to nine seconds, so it is an outage after so many probes.
const probeTime, probes = 3 * time.Second, 3

// probe keeps asking the log for its head.
func (m *Maintainer) probe(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, probeTime)
		_, err := m.Log.Head(limited)
		cancel()
		if errors.Is(err, ledger.ErrUnavailable) { // for a reason that it has found out
			m.refuse(err)
			pause.For(ctx, time.Second)
			continue
		} else if !errors.Is(err, context.DeadlineExceeded) {
			failures = 0
			if m.outage.Swap(nil) != nil {
				m.Logger.Info("the log answers again")
			}
			pause.For(ctx, time.Second/2)
			continue
		}
		failures++
		if failures == probes {
			m.refuse(m.explainSilence(time.Now().Add(-probes * probeTime).Format(time.RFC3339)))
		}
		if m.OnOutage != nil {
			m.OnOutage(failures > probes)
		}
	}
}

func (m *Maintainer) explainSilence(since string) error {
	if m.Failure == nil {
		return fmt.Errorf("%w: the stream LEDGER has had no leader with a majority since %s: check that most NATS servers are up, can be reached and have it",
			ledger.ErrUnavailable, since)
	} else if err := m.Failure(); err != nil {
		return fmt.Errorf("%w: %s", ledger.ErrUnavailable, err.Error())
	}
	return fmt.Errorf("%w: the embedded NATS has not answered since %s: check the disk of the data directory, and the machine's load", ledger.ErrUnavailable, since)
}

func (m *Maintainer) refuse(why error) {
	if m.outage.Swap(&why) == nil {
		m.Logger.Error("requests are refused", "error", why)
	}
}

// Outage returns why the log has not answered for a while, or nil.
func (m *Maintainer) Outage() error {
	if err := m.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// CheckRoom fails with [errs.ErrFull] if even a small write would.
func (m *Maintainer) CheckRoom() error {
	if m.Room == nil {
		return nil
	}
	return m.Room(0)
}

// Unwritable returns why an embedded ledger takes no writes, or nil. It needs no write to find out.
func (m *Maintainer) Unwritable() error {
	if m.Failure != nil {
		if err := m.Failure(); err != nil {
			return err
		}
	}
	return m.CheckRoom()
}

// Appended takes note of how an append has ended: a cluster tells in no other way that it is full.
func (m *Maintainer) Appended(err error) {
	if errors.Is(err, ledger.ErrFull) {
		m.full.Store(new(err.Error()))
	} else if err == nil && m.full.Load() != nil {
		m.full.Store(nil)
	}
}
