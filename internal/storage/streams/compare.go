package streams

import (
	"context"
	"slices"
	"time"

	"jobledger/internal/pause"
)

// A Part is one of the ledger's streams, with what it takes to check and heal it.
type Part struct {
	*Stream
	Sound func(*Msg) bool
	// InUse returns the flaws whose messages are still needed. No replica is blamed for any
	// other: it may have removed that sooner than the rest, or one of those may have failed to.
	InUse func(context.Context, []Flaw) ([]Flaw, error)
	// Heal has the content of messages stored anew on all replicas, and the old ones
	// removed. NATS has no way to mend one replica in place.
	Heal func(context.Context, []Flaw) error
}

// A Flaw is a message on which the replicas disagree.
type Flaw struct {
	Sequence uint64
	Subject  string
	// Faulty are the servers that lack it or have it wrong.
	Faulty []string
	// Whole is a server that has it.
	Whole string
	// OnMost is true if more servers have it than not.
	OnMost bool
	// mayLag is true if it would look the same while a follower has yet to apply a write or a removal.
	mayLag bool
}

// A Pace waits until so many more bytes may be read.
type Pace func(ctx context.Context, bytes int) error

// A Comparison is what reading every replica has shown.
type Comparison struct {
	Flaws []Flaw
	// Absent are the servers that could not be read.
	Absent []string
}

// Compare reads the whole stream from each replica.
func (p Part) Compare(ctx context.Context, pace Pace) (Comparison, error) {
	c, err := p.compare(ctx, 1, 0, pace)
	// NATS tells how far a follower's Raft log is, but not how much of that it has applied.
	for wait, doubtful := firstWait, true; err == nil && len(c.Flaws) > 0 && doubtful && wait <= lastWait; wait *= 2 {
		pause.For(ctx, wait)
		c, err = p.recheck(ctx, c.Flaws, pace)
		doubtful = slices.ContainsFunc(c.Flaws, func(f Flaw) bool { return f.mayLag })
	}
	return c, err
}

// A replica gets about three seconds in all to show that it was only behind.
const firstWait, lastWait = 200 * time.Millisecond, 1600 * time.Millisecond

// recheck returns those of some flaws that last. A write or a removal that is under way shows only once.
func (p Part) recheck(ctx context.Context, flaws []Flaw, pace Pace) (Comparison, error) {
	c, err := p.compare(ctx, flaws[0].Sequence, flaws[len(flaws)-1].Sequence, pace)
	if err != nil {
		return c, err
	}
	seen := map[uint64][]string{}
	for _, f := range flaws {
		seen[f.Sequence] = f.Faulty
	}
	for i, f := range c.Flaws { // a server that was only behind must not excuse another
		c.Flaws[i].Faulty = slices.DeleteFunc(f.Faulty, func(server string) bool { return !slices.Contains(seen[f.Sequence], server) })
	}
	c.Flaws = slices.DeleteFunc(c.Flaws, func(f Flaw) bool { return len(f.Faulty) == 0 })
	if len(c.Flaws) > 0 {
		c.Flaws, err = p.InUse(ctx, c.Flaws)
	}
	return c, err
}

// compare goes on after a consumer has failed, and past a message at which one fails twice.
// A server that does not answer in time says nothing about the message, which is then not passed.
func (p Part) compare(ctx context.Context, next, last uint64, pace Pace) (c Comparison, _ error) {
	for failures := 0; ; {
		poll, err := p.Poll(ctx, Selection{Filter: ">", Start: next})
		if err != nil {
			return c, err
		}
		if last == 0 {
			last = poll.Info.State.LastSeq
		}
		c.Absent = poll.Absent
		reached, err := p.compareRows(ctx, poll, last, pace, &c)
		poll.Close()
		if err == nil || ctx.Err() != nil || next > last {
			return c, ctx.Err()
		}
		failures++
		switch {
		case reached >= next:
			next, failures = reached+1, 0
		case failures > 1 && Transient(err):
			return c, err
		case failures > 1:
			next, failures = next+1, 0
		}
	}
}

func (p Part) compareRows(ctx context.Context, poll *Poll, last uint64, pace Pace, c *Comparison) (reached uint64, _ error) {
	for {
		row, err := poll.Next(ctx)
		m := row.Best(p.Sound)
		if m == nil || m.Sequence > last {
			return reached, err
		}
		if faulty := poll.Faulty(row, m); faulty != nil {
			c.Flaws = append(c.Flaws, Flaw{m.Sequence, m.Subject, faulty, poll.Servers[slices.Index(row, m)], 2*len(faulty) < len(row), poll.mayLag(row)})
		}
		reached = m.Sequence
		if err := pace(ctx, len(row)*(len(m.Data)+512)); err != nil {
			return reached, err
		}
	}
}

// Unpaced is the pace of somebody who waits for the answer.
func Unpaced(context.Context, int) error { return nil }
