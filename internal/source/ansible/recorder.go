package ansible

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"jobledger/internal/errs"
	"jobledger/internal/pause"
)

// A Recorder records one run.
type Recorder struct {
	Spool
	// Patience is how long the ledger may be silent before Ansible ends without waiting for it.
	Patience time.Duration
	// Done is called once, when Ansible should wait no longer. With an error, the ledger does not have all of the run yet.
	Done func(jid string, err error)

	journal *journal
	// asked is when the ledger was asked what it has not answered yet, or nil.
	asked atomic.Pointer[time.Time]
}

// Ansible waits at most mostWait for its run to be stored, however well the ledger answers.
const mostWait, tick = 5 * time.Second, 20 * time.Millisecond

// Record reads the callback's lines until it ends or dies. Reading never waits for the ledger.
// If that is down, Record lingers after it has called Done.
func (r *Recorder) Record(ctx context.Context, lines io.Reader) {
	var err error
	if r.journal, err = r.create(); err != nil {
		r.journal = &journal{run: newRun(), unkept: err}
	}
	running, ended := context.WithCancel(ctx)
	delivered := make(chan error, 1)
	go func() { delivered <- r.keepSending(ctx, running) }()
	_ = eachLine(&unhurried{Reader: lines}, r.journal.add) // a pipe that fails has ended too
	r.journal.end()
	ended()

	for began := time.Now(); len(delivered) == 0 && time.Since(began) < mostWait && !r.outOfPatience(); {
		time.Sleep(tick / 4)
	}
	if len(delivered) == 0 {
		r.done(errors.New("the ledger is slow, or does not answer"))
	}
	err = cmp.Or(<-delivered, ctx.Err())
	if closed := r.journal.close(); closed != nil {
		r.Done(r.journal.run.jid, closed)
	}
	r.done(err)
	if err != nil {
		r.Linger(ctx)
	}
}

// An unhurried reader lets lines gather in a pipe that it has emptied. Waking a reader
// for each line would cost Ansible about as much as making the line.
type unhurried struct {
	io.Reader
	emptied bool
}

func (u *unhurried) Read(p []byte) (n int, err error) {
	if u.emptied {
		time.Sleep(3 * tick)
	}
	n, err = u.Reader.Read(p)
	u.emptied = n < len(p)
	return n, err
}

func (r *Recorder) outOfPatience() bool {
	asked := r.asked.Load()
	return asked != nil && time.Since(*asked) > r.Patience
}

// done says what has become of the run, given why the ledger may lack some of it.
func (r *Recorder) done(why error) {
	j := r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case len(j.run.unsent) == 0:
		why = nil
	case j.file == nil:
		why = fmt.Errorf("the run cannot wait in the spool (%w), so it may be lost: %w", j.unkept, why)
	default:
		why = fmt.Errorf("the run waits in %s, and will be sent later: %w", j.path, why)
	}
	r.Done(j.run.jid, why)
}

// Progress is reported less often as a run goes on, and at least so often that no host is given up as silent.
const firstReport, mostQuiet = 2 * time.Second, 30 * time.Second

// keepSending delivers the earlier runs and this one while it is running, and once more afterwards.
func (r *Recorder) keepSending(ctx, running context.Context) error {
	j, began := r.journal, time.Now()
	for j.view().began.IsZero() {
		if !pause.For(running, tick) && j.view().began.IsZero() {
			return nil
		}
	}
	j.add(line{Checkout: checkoutOf(ctx, j.view().start)}.encode())
	c, release, err := r.Connect()
	if err != nil {
		return err
	}
	defer release()
	ask := func() { r.asked.Store(new(time.Now())) }
	earlier, report := r.Journals(), began.Add(firstReport)
	for {
		last := running.Err() != nil
		ask()
		_, err := Send(ctx, c, earlier)
		if err == nil || errors.Is(err, errs.ErrInvalid) {
			earlier = nil
			ask()
			err = j.deliver(ctx, c, ask)
		}
		if now := time.Now(); err == nil && now.After(report) {
			err, report = j.report(ctx, c), now.Add(min(max(firstReport, now.Sub(began)/10), mostQuiet))
		}
		r.asked.Store(nil)
		if last {
			return err
		} else if err != nil {
			pause.For(running, time.Second)
		}
		pause.For(running, 10*tick)
	}
}
